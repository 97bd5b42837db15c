package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// lockstep relays between pipes that hold nothing, so that a test sets the
// order of events. It returns once relay has.
func (s *relayServer) lockstep(t *testing.T, rest []byte) (user, server net.Conn) {
	t.Helper()
	user, front := net.Pipe()
	server, back := net.Pipe()
	for _, conn := range []net.Conn{user, server} {
		assert.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		t.Cleanup(func() { conn.Close() })
	}
	c := &client{Client: flow.Client{Socket: front}, server: s.server, conn: &httpconn.Conn{Conn: front}}
	tun := &tunnel{client: c, origin: origin.Socket{Conn: back}}
	tun.flow = s.server.flows.Begin(audit.Connect, &c.Client)
	assert.Must(t, tun.flow.ReadConnect(&http.Request{RequestURI: s.Site.Authority()}))
	assert.Must(t, tun.flow.Admit())
	assert.Must(t, tun.flow.Charge())
	assert.Must(t, tun.flow.ResolveAndPin(t.Context()))
	go func() { _, _ = io.CopyN(io.Discard, server, int64(len(s.hello))) }()
	tun.relay([]byte(s.hello), rest)
	return user, server
}

func TestBytesBehindTheHelloOutliveTheirBuffer(t *testing.T) {
	early := rig.TLSRecord(rig.ApplicationData, "early")
	buf := []byte(early)
	_, origin := newRelayServer(t, disguise{}, "").lockstep(t, buf)
	clear(buf)
	socket.Expect(t, origin, early)
}

func TestLastWordsOutliveAFailedWrite(t *testing.T) {
	client, origin := newRelayServer(t, disguise{}, "").lockstep(t, nil)
	socket.Send(t, origin, "last words")
	origin.Close()
	socket.Send(t, client, "undeliverable")
	socket.Send(t, client, "taken only once that has failed")
	socket.Expect(t, client, "last words")
}

func TestOriginLeavesWhileASecondHelloWaits(t *testing.T) {
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.lockstep(t, nil)
	socket.Send(t, client, s.hello)
	origin.Close()
	s.closes(t)
}

// The collector would close it too, but only in its own time.
func TestEndedTunnelHasClosedItsOrigin(t *testing.T) {
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.open(t)
	client.Close()
	origin.Close()
	s.closes(t)
	if err := (<-s.dialled).Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("closing it again gave %v", err)
	}
}
