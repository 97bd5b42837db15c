package proxy

import (
	"context"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// awaitParked waits until no goroutine serves a tunnel.
func awaitParked(t *testing.T) {
	t.Helper()
	buf := make([]byte, 4<<20)
	rig.Eventually(t, "the tunnels to be parked", func() bool {
		stacks := string(buf[:runtime.Stack(buf, true)])
		return !strings.Contains(stacks, "relay.(*relay)") && !strings.Contains(stacks, "proxy.(*tunnel)")
	})
}

func (s *relayServer) openParked(t *testing.T) (client, origin *net.TCPConn) {
	t.Helper()
	client, origin = s.open(t)
	awaitParked(t)
	return client, origin
}

func wantEOF(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Read(make([]byte, 1))
	assert.Equal(t, "the end of the stream", err, io.EOF)
}

// fromEachEnd runs test on a parked tunnel twice, with the client and the origin as near.
func fromEachEnd(t *testing.T, test func(s *relayServer, near, far *net.TCPConn)) {
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.openParked(t)
	test(s, client, origin)
	client, origin = s.openParked(t)
	test(s, origin, client)
}

func TestParkedTunnelResumesAndPassesOnAHalfClose(t *testing.T) {
	fromEachEnd(t, func(s *relayServer, near, far *net.TCPConn) {
		socket.Send(t, near, "first")
		socket.Expect(t, far, "first")
		awaitParked(t)
		assert.Must(t, near.CloseWrite())
		wantEOF(t, far)
		awaitParked(t)
		const size = 1 << 20
		go pour(far, 1, size)
		assert.Equal(t, "bytes", taste(t, near, 1, 64<<10, size+1), size)
		s.closes(t)
	})
}

func TestParkedTunnelPassesOnAReset(t *testing.T) {
	fromEachEnd(t, func(s *relayServer, near, far *net.TCPConn) {
		socket.Reset(near)
		wantReset(t, far)
		s.closes(t)
	})
}

func TestParkedTunnelEnds(t *testing.T) {
	for want, end := range map[string]func(*testing.T, *Server){
		"close limit_exceeded": func(_ *testing.T, s *Server) { s.flows.CutAll(policy.LimitExceeded) },
		"close revoked": func(t *testing.T, s *Server) {
			assert.Must(t, s.SetPolicy(rig.LoadPolicy(t, "version: 1\nallow: [{host: other.test}]\n")))
		},
		"close shutdown": func(t *testing.T, s *Server) {
			over, cancel := context.WithCancel(t.Context())
			cancel()
			assert.Must(t, s.Shutdown(over))
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newRelayServer(t, disguise{}, "")
			client, origin := s.openParked(t)
			end(t, s.server)
			wantReset(t, client)
			wantReset(t, origin)
			assert.Equal(t, "record", s.closes(t)[client.LocalAddr().String()].Summary(), want)
		})
	}
}

func TestParkedTunnelEndsWhenIdle(t *testing.T) {
	s := newRelayServerWith(t, Config{IdleTimeout: time.Second}, disguise{}, "")
	client, origin := s.openParked(t)
	wantReset(t, client)
	wantReset(t, origin)
	assert.Equal(t, "record", s.closes(t)[client.LocalAddr().String()].Summary(), "close idle")
}

// Bytes come at about the moment when each tunnel is being parked.
func TestParkingLosesNoWakeUp(t *testing.T) {
	s := newRelayServer(t, disguise{}, "")
	var wg sync.WaitGroup
	for i := range 40 {
		client, origin := s.open(t)
		pause := 90*time.Millisecond + time.Duration(i)*500*time.Microsecond
		wg.Go(func() {
			for range 5 {
				time.Sleep(pause)
				socket.Send(t, client, "up")
				socket.Expect(t, origin, "up")
				socket.Send(t, origin, "down")
				socket.Expect(t, client, "down")
			}
		})
	}
	wg.Wait()
	s.server.flows.CutAll(policy.Revoked)
	assert.Equal(t, "tunnels that ended", len(s.closes(t)), 40)
}
