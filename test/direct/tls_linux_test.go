package direct

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTLSIsJudgedAsAConnectIs(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	const key = "value-7f3a9c21d0e4b856"
	n.DNS.Set("inner.test", "127.0.0.1")
	n.options.Policy += "  - inner.test\n"
	n.options.Env = []string{"KEY=" + key}
	const script = `
		print(fetch(route, "origin.test", header="Authorization: Bearer " + os.environ["KEY"]))
		print(fetch(route, "origin.test", method="DELETE"))
		print(fetch(route, "unread.test", method="DELETE"))
		print(fetch(route, "inner.test"))
		print(fetch(route, "unlisted.test"))`
	passed := lines("200 inspected", "403 inspected", "200 unread")
	proxied := n.run("route = tunnel"+script, "--secret", "KEY@"+rig.Host)
	assert.Equal(t, "through the proxy", proxied.Stdout, passed+lines("403", "403"))

	for _, mode := range bothModes {
		before := len(n.Origin.Requests())
		got := n.run("route = direct"+script, mode, "--secret", "KEY@"+rig.Host)
		assert.Equal(t, "output", got.Stdout, passed+lines("TLSV1_ALERT_ACCESS_DENIED", "TLSV1_ALERT_ACCESS_DENIED"))
		const lookup = "direct deny not_allowlisted unlisted.test:0\n"
		assert.Contains(t, "records", got.decisions(), lookup)
		assert.Equal(t, "other records", strings.Replace(got.decisions(), lookup, "", 1), proxied.decisions())
		assert.Contains(t, "closing message", got.Stderr, "1 x deny not_allowlisted unlisted.test\n")

		received := n.Origin.Requests()[before:]
		assert.Equal(t, "requests at the origin", len(received), 2)
		assert.Equal(t, "key at the origin", received[0].Header.Get("Authorization"), "Bearer "+key)
	}
	assert.Lacks(t, "queries", strings.Join(n.DNS.Queries(), " "), "unlisted")
}

func TestTLSGoesThroughTheParentProxy(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	parent := rig.NewCanary(t, "127.0.0.1:0", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 503 Busy\r\n\r\n") // The test fails if it is lost.
	})
	got := n.run(`print(fetch(direct, "unread.test"))`, "--upstream-proxy", "http://"+parent.Addr)
	assert.Equal(t, "output", got.Stdout, "TLSV1_ALERT_INTERNAL_ERROR\n")
	_, received := parent.Take(t)
	assert.Contains(t, "the parent", received, "CONNECT 127.0.0.1:443 ")
}

func TestPort443NeedsAServerName(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	literal := rig.NewCanary(t, otherIPv4+":443", nil)
	n.options.Policy += "  - " + otherIPv4 + "\n"
	got := n.run(`
		print(fetch(direct, None, "origin.test"))
		print(fetch(direct, None, "` + otherIPv4 + `"))
		print(fetch(direct, "a\x1b[2J.test", "origin.test"))
		client = direct("origin.test")
		client.send(b"SSH-2.0-x\r\n")
		print(client.recv(1))
		print(fetch(direct, "origin.test", "` + otherIPv4 + `"))`)

	const denied = "TLSV1_ALERT_ACCESS_DENIED"
	assert.Equal(t, "output", got.Stdout, lines(denied, denied, denied, "b''", "200 inspected"))
	assert.Equal(t, "records", got.decisions(), lines(
		"direct deny not_proxied origin.test:443",
		"direct deny not_proxied "+otherIPv4+":443",
		"connect deny invalid_target a\x1b[2J.test:0",
		"direct deny not_tls origin.test:443",
		"connect allow origin.test:443",
		"request allow origin.test:443"))
	assert.Lacks(t, "closing message", got.Stderr, "\x1b")
	literal.WantNoConnection(t)
}

func TestConnectToAStandInIsJudgedAsItsName(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	holder := rig.NewCanary(t, firstStandIn+":443", nil)
	n.options.Policy += "  - '*'\n  - " + firstStandIn + "\n"
	got := n.run(`
		print(fetch(tunnel, None, "` + firstStandIn + `"))
		address = socket.gethostbyname("origin.test")
		print(address, fetch(tunnel, "origin.test", address))
		print(fetch(tunnel, "origin.test", f"[::ffff:{address}]"))`)

	assert.Equal(t, "output", got.Stdout, lines("400", firstStandIn+" 200 inspected", "200 inspected"))
	passed := lines("connect allow origin.test:443", "request allow origin.test:443")
	assert.Equal(t, "records", got.decisions(), "connect deny invalid_target "+firstStandIn+":443\n"+passed+passed)
	holder.WantNoConnection(t)
}
