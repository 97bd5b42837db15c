package direct

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func TestOtherConnectionsAreRefusedAndRecorded(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	outside := rig.NewCanary(t, ":8443", nil)
	n.options.Policy += "  - {host: other-port.test, ports: [8443]}\n"
	for _, mode := range bothModes {
		got := n.run(`
		own = socket.create_server(("0.0.0.0", 8443))
		for host, port in ("origin.test", 80), ("origin.test", 8443), ("other-port.test", 8443), ("git.test", 22):
		    print(connect(host, port))
		for address in "`+otherIPv4+`", "`+otherIPv6+`":
		    print(connect(address, 8443))
		print(send_udp("origin.test", 443))
		print(send_udp("`+otherIPv6+`", 123))`, mode, "--fail-on-deny")

		assert.Equal(t, "output", got.Stdout, strings.Repeat("ECONNREFUSED\n", 8))
		assert.Equal(t, "status", got.Code, 3)
		// The addresses are the test's own, and so count as loopback.
		assert.Equal(t, "records", sorted(got.decisions()), sorted(lines(
			"direct deny not_https origin.test:80",
			"direct deny port_not_allowed origin.test:8443",
			"direct deny not_proxied other-port.test:8443",
			"direct deny not_allowlisted git.test:0",
			"direct deny not_allowlisted git.test:22",
			"direct deny loopback "+otherIPv4+":8443",
			"direct deny loopback "+otherIPv6+":8443",
			"direct deny not_proxied origin.test:443",
			"direct deny loopback "+otherIPv6+":123")))
		assert.Contains(t, "closing message", got.Stderr, "use the https:// URL", "ssh never passes", "turn off HTTP/3",
			"have the client use $HTTPS_PROXY, and then, to allow reading")
		assert.Lacks(t, "closing message", got.Stderr, "git.test\n")
	}
	outside.WantNoConnection(t)
}

func TestReservedAddressesAndPort53HideNoConnection(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	got := n.run(`
		print(connect("240.0.0.1", 22), send_udp("240.0.0.1", 123))
		for server in "127.0.0.1", "` + otherIPv4 + `":
		    print(connect(server, 53))
		    stream = socket.create_connection((server, 53))
		    stream.send(b"SSH-2.0-x")
		    stream.shutdown(socket.SHUT_WR)
		    print(stream.recv(1))
		for server in "127.0.0.1", "` + otherIPv4 + `", "` + otherIPv6 + `":
		    udp(server, 53).send(b"leak")`)
	assert.Equal(t, "output", got.Stdout, lines("ECONNREFUSED ECONNREFUSED", "connected", "b''", "connected", "b''"))
	assert.Equal(t, "records", got.decisions(), lines(
		"direct deny reserved 240.0.0.1:22",
		"direct deny reserved 240.0.0.1:123",
		"direct deny loopback "+otherIPv4+":53",
		"direct deny loopback "+otherIPv4+":53",
		"direct deny loopback "+otherIPv6+":53"))
}

func TestOwnServersWorkAndAreNotRecorded(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	for _, mode := range bothModes {
		got := n.run(`
		own = [udp(address, 80).getsockname()[0] for address in ("`+otherIPv4+`", "`+otherIPv6+`")]
		server = socket.create_server(("::", 8080), family=socket.AF_INET6, dualstack_ipv6=True)
		echo = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
		echo.bind(("::", 8080))
		for address in "127.0.0.1", "127.1.2.3", "0.0.0.0", "::1", *own:
		    udp(address, 8080).send(b"own")
		    closed = all(fetch(direct, name, address) in ("ECONNRESET", "ECONNREFUSED") for name in (None, "localhost"))
		    print(connect(address, 8080), echo.recv(9), connect(address, 8081), closed)
		udp("224.0.0.251", 5353).send(b"anyone?")
		everyone = socket.socket(type=socket.SOCK_DGRAM)
		everyone.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
		everyone.sendto(b"anyone?", ("255.255.255.255", 5353))`, mode, "--fail-on-deny")
		assert.Equal(t, "result", got.Result, rig.Result{Stdout: strings.Repeat("connected b'own' ECONNREFUSED True\n", 6)})
		assert.Equal(t, "records", got.decisions(), "")
	}
}

func TestHostPortsMayBeThoseOfDNSAndTLS(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	rig.NewCanary(t, "127.0.0.1:53", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "outside") // The test fails if it is lost.
	})
	got := n.run(`
		print(socket.create_connection(("127.0.0.1", 53)).recv(9), ask("origin.test"))
		print(fetch(direct, "origin.test", "127.0.0.1"), fetch(direct, "origin.test"))`,
		"--host-port", "53", "--host-port", "443")
	assert.Equal(t, "output", got.Stdout, lines("b'outside' "+firstStandIn, "200 unread 200 inspected"))
}

func TestFloodIsCountedToItsLastAttempt(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	// The last attempts wait for no answer, and fit in their sockets' queues.
	const answered, unanswered = 500, 50
	got := n.run(`
		for i in range(500):
		    connect(ask(f"h{i}.test"), 1000 + i)
		lookups, packets = udp("127.0.0.1", 53), socket.socket(type=socket.SOCK_DGRAM)
		for i in range(50):
		    lookups.send(question(f"last{i}.test"))
		    packets.sendto(b"leak", ("` + firstStandIn + `", 1000 + i))
		os._exit(0)`)

	attempts := 0
	lookedUp := map[string]bool{}
	pairs := 0 // A report counts a lookup and the connection that follows it once.
	for _, r := range got.records {
		attempts += max(r.Count, 1)
		if r.Port != 0 && lookedUp[r.Host] {
			pairs++
		}
		lookedUp[r.Host] = r.Port == 0 && r.Count == 0
	}
	assert.Equal(t, "attempts in the log", attempts, 2*(answered+unanswered))
	if len(got.records) > answered {
		t.Errorf("the log has %d records", len(got.records))
	}
	want := fmt.Sprintf("0 allowed, %d denied", attempts-pairs)
	assert.Contains(t, "audit", rig.Fetchgate(t, "audit", got.log).Stdout, want)
}

func TestMachineWithoutRawSocketsStaysClosed(t *testing.T) {
	n := newNetwork(t)
	if n == nil {
		return
	}
	kernel := filepath.Join(rig.Root(t), "test/confine/testdata/kernel.py")
	const script = `print(connect("` + otherIPv4 + `", 443), fetch(tunnel, "origin.test"))`
	n.under = []string{rig.Need(t, "python3"), kernel, "raw"}
	got := n.run(script)
	assert.Equal(t, "output", got.Stdout, "ENETUNREACH 200 inspected\n")
	assert.Contains(t, "warning", got.Stderr, "a client that ignores HTTPS_PROXY will fail", "making a raw socket")

	n.under = []string{rig.Need(t, "python3"), kernel, "ipv6"}
	got = n.run(`print(ask("origin.test"), fetch(direct, "origin.test", "` + firstStandIn + `"))`)
	assert.Equal(t, "without IPv6", got.Result, rig.Result{Stdout: firstStandIn + " 200 inspected\n"})
}
