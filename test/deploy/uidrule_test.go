package deploy

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// as returns a command that runs with a container's uid and no capabilities.
func as(t *testing.T, c container, env []string, args ...string) rig.Cmd {
	t.Helper()
	uid := strconv.Itoa(c.Security.User)
	flags := []string{"--reuid=" + uid, "--regid=" + uid, "--clear-groups", "--no-new-privs", "--bounding-set=-all"}
	return rig.Cmd{Path: rig.Need(t, "setpriv"), Args: append(flags, args...), Env: env, Dir: "/"}
}

// addNode joins a second namespace to the test's, as a node is joined to a pod.
// It returns nsenter's flag for that namespace.
func addNode(t *testing.T) string {
	t.Helper()
	node := rig.Start(t, rig.Cmd{Path: rig.Need(t, "unshare"), Args: []string{"--net", "sh", "-c", "echo $$; exec sleep 600"}})
	rig.Eventually(t, "the node's namespace", func() bool { return strings.HasSuffix(node.Stdout(), "\n") })
	pid := strings.TrimSpace(node.Stdout())
	enter, ip := "--net=/proc/"+pid+"/ns/net", rig.Need(t, "ip")
	tool(t, "", ip, "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", pid)
	const setup = `$0 addr add 192.0.2.$1/24 dev eth0 && $0 addr add 2001:db8::$1/64 dev eth0 nodad && $0 link set eth0 up`
	tool(t, "", "sh", "-c", setup, ip, "1")
	tool(t, "", "nsenter", enter, "sh", "-c", setup, ip, "2")
	return enter
}

func TestSidecarRule(t *testing.T) {
	needRoot(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	pod := containers(t, "sidecar.yaml")
	agent, sidecar, setup := pod["agent"], pod["fetchgate"], pod["egress-rule"]
	node, dir := addNode(t), rig.PublicDir(t)
	self, err := os.Executable()
	assert.Must(t, err)
	prober := rig.Put(t, filepath.Join(dir, "probe"), rig.ReadFile(t, self))
	send := func(c container, network, addr string) rig.Result {
		return rig.Run(t, as(t, c, []string{probeVariable + "=" + network}, prober, addr))
	}
	rule := rig.Put(t, filepath.Join(dir, "egress.nft"), setup.files[setup.Command[2]])
	load := func() { tool(t, "", setup.Command[0], setup.Command[1], rule) }

	t.Run("the agent reaches nothing else", func(t *testing.T) {
		type target struct{ network, addr string }
		canaries := map[target]func() string{}
		for _, host := range []string{"127.0.0.1", "[::1]", "192.0.2.1", "[2001:db8::1]"} {
			// The kernel opens Multipath TCP's connections, so they may have no owner.
			for _, to := range []target{{"tcp", ":443"}, {"tcp", ":53"}, {"mptcp", ":8443"}, {"udp", ":53"}, {"udp", ":3128"}} {
				to.addr = host + to.addr
				canaries[to] = newCanary(t, to.network, to.addr)
			}
			if host != "127.0.0.1" {
				canaries[target{"tcp", host + ":3128"}] = newCanary(t, "tcp", host+":3128")
			}
		}
		for to, take := range canaries {
			send(agent, to.network, to.addr)
			assert.Equal(t, "with no rule, "+to.network+" to "+to.addr, take(), "probe")
		}
		load()
		load()
		for to := range canaries {
			if r := send(agent, to.network, to.addr); r.Code != 1 || strings.Contains(r.Stderr, "timeout") {
				t.Errorf("%v: got %+v, want a refusal at once", to, r)
			}
		}
		tool(t, "", "nft", "flush", "ruleset") // the test's own uid is shut in too
		for to, take := range canaries {
			assert.Equal(t, to.network+" to "+to.addr, take(), "")
		}
	})

	t.Run("only the proxy answers the node", func(t *testing.T) {
		const refused, unanswered = 7, 28 // curl's exit statuses
		knock := func(port, seconds string) int {
			args := []string{node, "curl", "-s", "--max-time", seconds, "http://192.0.2.1:" + port}
			return rig.Run(t, rig.Cmd{Path: rig.Need(t, "nsenter"), Args: args}).Code
		}
		load()
		// The kernel's resets stand for packets with no owner.
		assert.Equal(t, "the closed admin port", knock("9090", "15"), refused)
		assert.Equal(t, "another closed port", knock("9091", "0.3"), unanswered)

		var config net.ListenConfig
		config.SetMultipathTCP(false)
		squatter, err := config.Listen(t.Context(), "tcp", ":9090") // not the proxy's uid
		assert.Must(t, err)
		defer squatter.Close()
		go func() { _ = http.Serve(squatter, http.NotFoundHandler()) }()
		assert.Equal(t, "another user's server on the admin port", knock("9090", "0.3"), unanswered)
	})

	// The origin and the name server stand for other machines, so the rule must not hold their answers.
	page := strings.Repeat("x", 4<<20)
	site := rig.NewSite(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(page)) })
	load()
	_, dnsPort, _ := strings.Cut(site.DNS.Addr, ":")
	tool(t, "", "nft", "insert rule inet fetchgate output th sport { "+dnsPort+", "+strconv.Itoa(site.Port)+" } ct direction reply accept")
	sidecar.env["FETCHGATE_POLICY"], sidecar.env["FETCHGATE_DNS"] = rig.Put(t, filepath.Join(dir, "policy.yml"), site.Policy()), site.DNS.Addr
	delete(sidecar.env, "FETCHGATE_CA_DIR") // This policy inspects nothing.
	var env []string
	for name, value := range sidecar.env {
		env = append(env, name+"="+value)
	}
	startServing(t, as(t, sidecar, env, rig.Put(t, filepath.Join(dir, "fetchgate"), rig.ReadFile(t, rig.Binary(t, "fetchgate"))), "serve"))
	ca := rig.Put(t, filepath.Join(dir, "ca.pem"), rig.ReadFile(t, site.CA.File))
	curl := func(args ...string) rig.Result {
		args = append([]string{rig.Need(t, "curl"), "-sS", "--max-time", "15", "--cacert", ca}, args...)
		return rig.Run(t, as(t, agent, []string{"HTTPS_PROXY=" + agent.env["HTTPS_PROXY"]}, args...))
	}

	t.Run("the agent reaches the proxy", func(t *testing.T) {
		assert.Equal(t, "bytes fetched", len(curl(site.URL("/")).Stdout), len(page))
		assert.Contains(t, "refusal", curl("https://unlisted.test/").Stderr, "403")
		assert.Equal(t, "going around it", curl("--noproxy", "*", "--connect-to", "::127.0.0.1:", site.URL("/")).Code, 7)
		assert.Equal(t, "requests at the origin", len(site.Origin.Requests()), 1)
		assert.Equal(t, "asking its DNS server", send(agent, "udp", site.DNS.Addr).Code, 1)
		assert.Equal(t, "reading its metrics", curl("http://127.0.0.1:9090/metrics").Code, 7)
	})
	t.Run("the node reaches the probes", func(t *testing.T) {
		for _, host := range []string{"192.0.2.1", "[2001:db8::1]"} {
			tool(t, "", "nsenter", node, "curl", "-q", "-fsS", "--noproxy", "*", "--max-time", "15", "http://"+host+":9090/readyz")
		}
	})
}
