package proxy

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

func wantReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the stream ended with %v, want a reset", err)
	}
}

func TestResetIsPassedOnAfterTheLastWords(t *testing.T) {
	t.Parallel()
	onEveryPath(t, "", func(t *testing.T, s *relayServer) {
		client, origin := s.open(t)
		socket.Send(t, origin, "last words")
		socket.Reset(origin)
		socket.Expect(t, client, "last words")
		wantReset(t, client)
	})
}

// The write that is blocked takes the socket's error, and leaves the read a clean end.
func TestResetIsPassedOnIfAWriteMeetsItFirst(t *testing.T) {
	t.Parallel()
	onEveryPath(t, "", func(t *testing.T, s *relayServer) {
		t.Parallel()
		client, origin := s.open(t)
		socket.Send(t, client, "\x17\x03\x03\x00\x01x")
		jam(t, origin)
		jam(t, client)
		socket.Reset(client)
		wantReset(t, origin)
	})
}

func TestResetWaitsForASlowReader(t *testing.T) {
	t.Parallel()
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.open(t)
	// This is more than the client's socket takes, so the rest is in the proxy's.
	reply := strings.Repeat("x", 200<<10)
	assert.Must(t, (<-s.accepted).(*net.TCPConn).SetWriteBuffer(len(reply)))
	socket.Send(t, origin, reply)
	rig.Eventually(t, "the reply to be relayed", func() bool {
		return s.server.flows.Totals().BytesDown == int64(len(serverHello+reply))
	})
	socket.Reset(origin)
	socket.Expect(t, client, reply)
	wantReset(t, client)
}

func TestCutIsNoCleanEnd(t *testing.T) {
	t.Parallel()
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.open(t)
	s.server.flows.CutAll(policy.Shutdown)
	wantReset(t, client)
	wantReset(t, origin)
}
