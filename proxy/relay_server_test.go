package proxy

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

var serverHello = rig.TLSRecord(rig.Handshake, "\x02\x00\x00\x22\x03\x03"+strings.Repeat("r", 32))

// A relayServer has a test at both ends of its tunnels.
type relayServer struct {
	testServer
	front, origin net.Listener
	hello         string
	dialled       chan net.Conn // the proxy's ends of its connections to the origin
	accepted      chan net.Conn // and to its clients, unless those are disguised
}

// A disguised connection is no *net.TCPConn, so the relay takes the portable path.
type disguised struct{ *net.TCPConn }

type disguiser struct{ net.Listener }

func (l disguiser) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return disguised{conn.(*net.TCPConn)}, nil
}

// A recorder shows a test the connections that the proxy accepts.
type recorder struct {
	net.Listener
	accepted chan<- net.Conn
}

func (l recorder) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted <- conn
	}
	return conn, err
}

// A disguise says which of the proxy's connections are disguised.
type disguise struct{ client, origin bool }

func onEveryPath(t *testing.T, morePolicy string, test func(*testing.T, *relayServer)) {
	for name, d := range map[string]disguise{"native": {}, "portable": {true, true}, "mixed": {origin: true}} {
		t.Run(name, func(t *testing.T) { test(t, newRelayServer(t, d, morePolicy)) })
	}
}

func newRelayServer(t *testing.T, d disguise, morePolicy string) *relayServer {
	t.Helper()
	return newRelayServerWith(t, Config{}, d, morePolicy)
}

func newRelayServerWith(t *testing.T, cfg Config, d disguise, morePolicy string) *relayServer {
	t.Helper()
	s := &relayServer{
		origin: rig.Listen(t, "127.0.0.1:0"), dialled: make(chan net.Conn, 100),
		accepted: make(chan net.Conn, 100),
		hello:    rig.ClientHello(t, rig.Host),
	}
	site := rig.SiteAt(t, s.origin.Addr().(*net.TCPAddr).Port)
	cfg.HeaderTimeout = rig.Patience
	cfg.DialTimeout = rig.Patience
	cfg.Dial = func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", addr.String())
		if s.dialled <- conn; err == nil && d.origin {
			conn = disguised{conn.(*net.TCPConn)}
		}
		return conn, err
	}
	cfg.Policy = rig.LoadPolicy(t, site.Policy("inspect: false")+morePolicy)
	var err error
	s.front, err = (&net.ListenConfig{KeepAlive: -1}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.Must(t, err)
	if d.client {
		s.front = disguiser{s.front}
	} else {
		s.front = recorder{s.front, s.accepted}
	}
	s.testServer = startServer(t, site, s.front, cfg)
	return s
}

// open returns the two ends of a tunnel whose hellos have passed.
func (s *relayServer) open(t *testing.T) (client, origin *net.TCPConn) {
	t.Helper()
	client = socket.Dial(t, s.front)
	socket.Send(t, client, rig.Connect(s.Site.Authority())+s.hello)
	origin = socket.Accept(t, s.origin)
	socket.Expect(t, origin, s.hello)
	socket.Send(t, origin, serverHello)
	socket.Expect(t, client, established+serverHello)
	return client, origin
}

// closes waits until the proxy has ended every tunnel, and returns their last records by client.
func (s *relayServer) closes(t *testing.T) map[string]rig.Record {
	t.Helper()
	rig.Eventually(t, "the tunnels to end", func() bool { return s.server.flows.Len() == 0 })
	last := map[string]rig.Record{}
	for _, r := range rig.ReadRecords(t, s.log) {
		last[r.Client] = r
	}
	return last
}
