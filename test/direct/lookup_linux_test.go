package direct

import (
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// withSetting gives fetchgate and its command a file in /etc, and the hostname box.
func (n *network) withSetting(name, text string) {
	n.t.Helper()
	if _, err := os.Stat("/etc/" + name); err != nil {
		rig.Unavailable(n.t, err.Error())
	}
	script := `mount --bind "$0" /etc/` + name + ` && echo box >/proc/sys/kernel/hostname && exec "$@"`
	file := rig.WriteFile(n.t, name, text)
	assert.Must(n.t, os.Chmod(file, 0o644)) // A confined command is not shown a private file in /etc.
	n.under = []string{rig.Need(n.t, "unshare"), "--mount", "--uts", "sh", "-c", script, file}
}

func TestNamesInTheMachinesHostsFile(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	n.withSetting("hosts", lines(
		"127.0.0.1 localhost origin.test", "0.0.0.0 ads.test", otherIPv4+" box.corp.test Box", otherIPv6+" box"))
	for _, mode := range bothModes {
		got := n.run(`
		everywhere = socket.create_server(("::", 8080), family=socket.AF_INET6, dualstack_ipv6=True)
		for family in socket.AF_INET, socket.AF_INET6:
		    named = socket.create_server(("box", 8081), family=family)
		    address = named.getsockname()[0]
		    print(address, connect(address, 8080), connect(address, 8081), connect(address, 8082))
		print(fetch(direct, "box"), fetch(direct, "origin.test"), fetch(direct, "ads.test"))`, mode)
		const own = " connected connected ECONNREFUSED"
		assert.Equal(t, "output", got.Stdout,
			lines(otherIPv4+own, otherIPv6+own, "ECONNRESET 200 inspected TLSV1_ALERT_ACCESS_DENIED"))
		assert.Equal(t, "records", got.decisions(), lines(
			"connect allow origin.test:443", "request allow origin.test:443", "connect deny not_allowlisted ads.test:443"))
	}
}

func TestEveryServerGivesAStandInAndNoQueryLeaves(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	outside := rig.NewCanary(t, otherIPv4+":53", nil)
	n.withSetting("resolv.conf", "nameserver "+otherIPv6+"\n")
	for _, mode := range bothModes {
		got := n.run(`
		import ipaddress
		servers = "127.0.0.1", "127.0.0.53", "::1", "`+otherIPv4+`", "`+otherIPv6+`"
		answers = {ask("Origin.Test", A, server, over_tcp) for server in servers for over_tcp in (False, True)}
		for family in socket.AF_UNSPEC, socket.AF_INET:
		    answers |= {found[4][0] for found in socket.getaddrinfo("origin.test", 443, family, flags=socket.AI_ADDRCONFIG)}
		print(*answers, ipaddress.ip_address(min(answers)).is_global, ask("origin.test", AAAA))
		print(socket.getaddrinfo("::1", 80, flags=socket.AI_ADDRCONFIG)[0][4][0])`, mode, "--fail-on-deny")
		assert.Equal(t, "result", got.Result, rig.Result{Stdout: lines(firstStandIn+" True empty", "::1")})
		assert.Equal(t, "records", got.decisions(), "")
	}
	assert.Equal(t, "queries", len(n.DNS.Queries()), 0)
	outside.WantNoConnection(t)
}

func TestOnlyOutsideNamesThatNoEntryAllowsAreRefused(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	n.withSetting("resolv.conf", "nameserver 127.0.0.53\nsearch ns.corp.test corp.test\noptions ndots:5\n")
	n.options.Policy += "  - {host: other-port.test, ports: [8443]}\n  - wiki.corp.test\n  - db\ndeny: [denied.test]\n"

	honest := n.run(`
		print(*map(socket.gethostbyname, ["box", "app.localhost"]), ask("localhost"), ask("box.corp.test"))
		print(ask("1.0.0.28.in-addr.arpa", PTR), ask("_https._tcp.origin.test", SRV), ask("local", SOA))
		for name in "other-port.test", "wiki.corp.test.", "db":
		    socket.getaddrinfo(name, 443)
		print(fetch(direct, "origin.test"), fetch(tunnel, "origin.test", socket.gethostbyname("origin.test")))`,
		"--fail-on-deny")
	assert.Equal(t, "result", honest.Result, rig.Result{
		Stdout: lines("127.0.0.1 127.0.0.1 127.0.0.1 127.0.0.1", "unknown empty unknown", "200 inspected 200 inspected"),
	})

	got := n.run(`
		print(socket.getaddrinfo("data.unlisted.test", 443)[0][4][0], ask("data.unlisted.test"))
		print(ask("denied.test"), ask("text.test", TXT), ask("\x1b[2J\n.test"))`, "--fail-on-deny")
	assert.Equal(t, "output", got.Stdout, lines(firstStandIn+" "+firstStandIn, "28.0.0.2 empty unknown"))
	assert.Equal(t, "status", got.Code, 3)
	assert.Equal(t, "records", got.decisions(), lines(
		"direct deny not_allowlisted data.unlisted.test:0",
		"direct deny denylisted denied.test:0",
		"direct deny not_allowlisted text.test:0",
		`direct deny invalid_target \027[2j\010.test:0`))
	assert.Contains(t, "closing message", got.Stderr, "1 x deny not_allowlisted data.unlisted.test\n", `- "data.unlisted.test"`)
	assert.Lacks(t, "queries", strings.Join(n.DNS.Queries(), " "), "unlisted", "denied", "text")
}
