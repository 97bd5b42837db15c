package proxy

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// lockstep relays between pipes that hold nothing, so that a test sets the
// order of events. It returns once relay has.
func (s *scene) lockstep(t *testing.T, rest []byte) (client, origin net.Conn) {
	t.Helper()
	client, front := net.Pipe()
	origin, back := net.Pipe()
	for _, conn := range []net.Conn{client, origin} {
		assert.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		t.Cleanup(func() { conn.Close() })
	}
	tun := &tunnel{flow: s.server.begin(audit.Connect, &clientConn{Conn: front, server: s.server})}
	tun.origin = back
	assert.Must(t, tun.charge())
	go func() { _, _ = io.CopyN(io.Discard, origin, int64(len(s.hello))) }()
	tun.relay([]byte(s.hello), rest)
	return client, origin
}

func TestBytesBehindTheHelloOutliveTheirBuffer(t *testing.T) {
	early := rig.TLSRecord(rig.ApplicationData, "early")
	buf := []byte(early)
	_, origin := newScene(t, disguise{}, "").lockstep(t, buf)
	clear(buf)
	expect(t, origin, early)
}

func TestLastWordsOutliveAFailedWrite(t *testing.T) {
	client, origin := newScene(t, disguise{}, "").lockstep(t, nil)
	send(t, origin, "last words")
	origin.Close()
	send(t, client, "undeliverable")
	send(t, client, "taken only once that has failed")
	expect(t, client, "last words")
}

func TestOriginLeavesWhileASecondHelloWaits(t *testing.T) {
	s := newScene(t, disguise{}, "")
	client, origin := s.lockstep(t, nil)
	send(t, client, s.hello)
	origin.Close()
	s.closes(t)
}

// The collector would close it too, but only in its own time.
func TestEndedTunnelHasClosedItsOrigin(t *testing.T) {
	s := newScene(t, disguise{}, "")
	client, origin := s.open(t)
	client.Close()
	origin.Close()
	s.closes(t)
	if err := (<-s.dialled).Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("closing it again gave %v", err)
	}
}
