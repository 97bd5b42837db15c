package serve

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// These tests make their addresses in a network namespace that has no way out.

func ip(t *testing.T, args string) {
	t.Helper()
	assert.Equal(t, "ip "+args, rig.Run(t, rig.Cmd{Path: rig.Need(t, "ip"), Args: strings.Fields(args)}), rig.Result{})
}

func TestOwnAddressesAreLoopback(t *testing.T) {
	t.Parallel()
	rig.Need(t, "ip")
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return
	}
	ip(t, "link add eth0 type veth peer name eth1")
	ip(t, "address add 192.88.98.1/25 dev eth0")
	ip(t, "address add 10.1.2.3/24 dev eth0")
	ip(t, "address add 2001:db9::1/64 dev eth0 nodad")
	ip(t, "address add 192.88.97.1/24 dev lo")
	ip(t, "route add local 192.88.98.200 dev lo") // It stands for another machine.
	canary := rig.NewCanary(t, ":443", nil)
	hosts := rig.WriteFile(t, "hosts", `192.88.98.1 public.test opened.test
10.1.2.3 private.test
2001:db9::1 six.test
64:ff9b::192.88.98.1 nat64.test
192.88.97.77 subnet.test
192.88.98.200 later.test
`)
	p := rig.Serve(t, rig.Options{Args: []string{"--hosts-file", hosts}, Policy: `version: 1
allow: ["*", 192.88.98.1, {host: opened.test, addresses: [192.88.98.1]}]
tests:
  - {url: "https://public.test/", resolves: [192.88.98.1], want: allow}
  - {url: "https://private.test/", resolves: [10.1.2.3], want: private}
  - {url: "https://192.88.98.1/", want: allow}
`})
	for _, host := range []string{
		"public.test", "private.test", "six.test", "nat64.test", "subnet.test", "192.88.98.1", "10.1.2.3", "[2001:db9::1]",
	} {
		rig.WantRefusal(t, p.Ask(t, rig.Connect(host+":443")), 403, "loopback")
		checked := rig.Fetchgate(t, "check", "--no-resolve", "--policy", p.PolicyFile, "--hosts-file", hosts, host+":443")
		assert.Contains(t, "check of "+host, checked.Stdout, "deny loopback", "an address of this machine")
	}
	canary.WantNoConnection(t)
	site := rig.NewWireSite(t, rig.Idea(rig.Story(1), "https://public.test/a"))
	sources := rig.WriteFile(t, "sources.yml", "sources: [{url: 'https://public.test/'}]")
	built := buildBacklog(t, site, "--no-resolve", "--sources", sources, "--resolve", "public.test=192.88.98.1")
	assert.Contains(t, "build-backlog", built.Stderr, "loopback")

	for _, host := range []string{"opened.test", "later.test"} {
		p.Tunnel(t, host+":443").Send(t, rig.ClientHello(t, host))
	}
	rig.Eventually(t, "both to be allowed", func() bool { return strings.Count(p.Stdout(), `"allow"`) == 2 })
	ip(t, "address add 192.88.98.200 dev eth1")
	rig.Eventually(t, "the new address to be refused", func() bool {
		return statusFrom(t, "127.0.0.1", p, rig.Connect("later.test:443")) == 403
	})

	// The replay agrees with the log, although this machine has later.test's address by now.
	log := rig.WriteFile(t, "audit.jsonl", p.Stdout())
	replayed := rig.Fetchgate(t, "audit", log, "--replay", p.PolicyFile, "--format", "json")
	assert.Contains(t, "the replay", compact(replayed.Stdout), `"now_denied":0`, `"now_allowed":0`)
}

// askFrom sends a request to the proxy from a source address, and reads the head of the answer.
func askFrom(t *testing.T, source string, p *rig.Proxy, request string) (*http.Response, net.Conn) {
	t.Helper()
	_, port, err := net.SplitHostPort(p.Addr)
	assert.Must(t, err)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn, err := dialer.Dial("tcp", net.JoinHostPort(source, port))
	assert.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, request)
	assert.Must(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.Must(t, err)
	return reply, conn
}

func statusFrom(t *testing.T, source string, p *rig.Proxy, request string) int {
	t.Helper()
	reply, conn := askFrom(t, source, p, request)
	conn.Close()
	return reply.StatusCode
}

func TestWithoutRolesOnlyNearbyClientsAreServed(t *testing.T) {
	t.Parallel()
	rig.Need(t, "ip")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const far, near = "192.88.98.7", "10.9.8.7"
	served := map[string]int{far: 403, "2001:db9::7": 403, "64:ff9b::a09:807": 403, near: 200, "fd00::7": 200, "::1": 200}
	for source := range served {
		if source != "::1" {
			ip(t, "address add "+source+" dev lo")
		}
	}
	s := rig.NewSite(t, nil)
	o := s.Options("--listen", ":0")
	o.CADir = rig.NewCADir(t)
	o.Env = []string{keyValue}
	o.Tokens = map[string]string{"scout": "the-token"}
	p := rig.Serve(t, o)
	get, connect := rig.Get(s.URL("/")), rig.Connect(s.Authority())

	for range 300 {
		statusFrom(t, far, p, connect)
		statusFrom(t, far, p, "nonsense\r\n\r\n")
	}
	assert.Equal(t, "queries", fmt.Sprint(s.DNS.Queries()), "[]")
	refused := p.Await(t, "connect deny auth_required")
	assert.Contains(t, "the record", refused.Client+refused.Detail, far, "add roles")
	assert.Equal(t, "the flood is counted", len(p.Records(t)) < 250, true)
	for source, want := range served {
		assert.Equal(t, "GET from "+source, statusFrom(t, source, p, get), want)
		assert.Equal(t, "CONNECT from "+source, statusFrom(t, source, p, connect), want)
	}
	reply, _ := askFrom(t, far, p, connect)
	assert.Contains(t, "the status line", reply.Status, "needs a role")

	// A login lets a client in from anywhere.
	p.Reload(t, o.Policy+"roles: {scout: {token_env: SCOUT_TOKEN}}\n", rig.Reloaded)
	reply, conn := askFrom(t, far, p, p.As("scout").Connect(s.Authority()))
	assert.Equal(t, "with a login", reply.StatusCode, 200)
	conn.Close()

	// Under --trust-loopback, a policy with secrets shuts out private addresses too.
	p.Reload(t, o.Policy, rig.Reloaded)
	_, conn = askFrom(t, near, p, connect)
	config := p.ClientConfig(t, rig.HTTP1)
	config.ServerName = rig.Host
	assert.Must(t, tls.Client(conn, config).Handshake())
	p.Reload(t, o.Policy+keyForSite, rig.Reloaded)
	p.Await(t, "close revoked")
	assert.Equal(t, "from a private address", statusFrom(t, near, p, get), 403)
	assert.Equal(t, "from loopback", statusFrom(t, "127.0.0.1", p, get), 200)
}
