package proxy

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/socket"
)

// noise returns bytes that no other seed, and no other offset, has.
func noise(seed int) io.Reader { return rand.NewChaCha8([32]byte{byte(seed)}) }

// pour sends size bytes of noise and half-closes. The reader judges the outcome.
func pour(conn *net.TCPConn, seed, size int) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, io.LimitReader(noise(seed), int64(size)), make([]byte, 256<<10))
	_ = conn.CloseWrite()
}

// taste reads in steps until conn ends or most bytes have come, and checks each byte.
func taste(t *testing.T, conn net.Conn, seed, step, most int) (total int) {
	source, got, want := noise(seed), make([]byte, step), make([]byte, step)
	for total < most {
		n, err := conn.Read(got)
		if _, _ = source.Read(want[:n]); !bytes.Equal(got[:n], want[:n]) {
			t.Errorf("stream %d has wrong bytes after %d", seed, total)
			break
		}
		if total += n; errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("stream %d stalled after %d bytes", seed, total)
		}
		if err != nil {
			break
		}
	}
	return total
}

func TestConcurrentBulkFlowsKeepTheirBytes(t *testing.T) {
	onEveryPath(t, "", func(t *testing.T, s *relayServer) {
		const tunnels, size = 24, 6 << 20
		var wg sync.WaitGroup
		var whole []string
		start := make(chan struct{})
		for i := range tunnels {
			client, origin := s.open(t)
			ends, step, aborts := [2]*net.TCPConn{client, origin}, 128<<10, i%3 == 0
			if i%3 == 1 {
				step = 1500 // a slow reader
			}
			if !aborts {
				whole = append(whole, client.LocalAddr().String())
			}
			for side, conn := range ends {
				assert.Must(t, conn.SetReadBuffer(128<<10))
				wg.Go(func() { <-start; pour(conn, 2*i+side, size) })
				wg.Go(func() {
					if seed := 2*i + 1 - side; aborts && side == i%2 {
						taste(t, conn, seed, 1500, (i+1)*size/(4*tunnels))
						socket.Reset(conn)
					} else if n := taste(t, conn, seed, step, size+1); n != size && !aborts {
						t.Errorf("stream %d has %d bytes, want %d", seed, n, size)
					} else if aborts {
						conn.Close()
					}
				})
			}
		}
		close(start)
		wg.Wait()
		closes := s.closes(t)
		for _, client := range whole {
			if r := closes[client]; r.Summary() != "close" || r.BytesUp != len(s.hello)+size || r.BytesDown != len(serverHello)+size {
				t.Errorf("the last record of %s is %+v", client, r)
			}
		}
	})
}

func TestUploadLimitOnABulkFlow(t *testing.T) {
	onEveryPath(t, "limits: {upload: 16MiB}\n", func(t *testing.T, s *relayServer) {
		fits := 16<<20 - len(s.hello)
		for size, want := range map[int]string{fits: "close", fits + 1: "close limit_exceeded", 2 * fits: "close limit_exceeded"} {
			client, origin := s.open(t)
			go pour(origin, 1, 2*fits)
			if n := taste(t, client, 1, 64<<10, 3*fits); n != 2*fits {
				t.Errorf("a download was cut after %d bytes", n)
			}
			go pour(client, 2, size)
			n := taste(t, origin, 2, 64<<10, size+1)
			r := s.closes(t)[client.LocalAddr().String()]
			if n > fits || size == fits && n != size || r.Summary() != want || r.BytesUp < len(s.hello)+n || r.BytesUp > 16<<20 {
				t.Errorf("of %d bytes, %d fit and %d arrived; the record is %+v", size, fits, n, r)
			}
		}
	})
}

// jam writes until the other end has taken nothing for a while. If it stops
// early, a test proves less but does not fail.
func jam(t *testing.T, conn net.Conn) {
	t.Helper()
	for range 256 {
		assert.Must(t, conn.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		if _, err := conn.Write(make([]byte, 1<<20)); err != nil {
			return
		}
	}
	t.Fatal("the proxy takes bytes without bound")
}

// An end that writes before it reads would otherwise wait for the relay, and the relay for it.
func TestAbortFreesAJammedTunnel(t *testing.T) {
	onEveryPath(t, "", func(t *testing.T, s *relayServer) {
		client, origin := s.open(t)
		go func() { _, _ = io.Copy(struct{ io.Writer }{origin}, struct{ io.Reader }{origin}) }()
		assert.Must(t, origin.SetDeadline(time.Time{}))
		jam(t, client)
		socket.Reset(client)
		s.closes(t)
	})
}

func TestAbortEndsAnEndlessSender(t *testing.T) {
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.open(t)
	jam(t, client)
	socket.Reset(client)
	if n, err := io.CopyN(origin, noise(0), 256<<20); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the origin sent %d bytes to a client that has left (%v)", n, err)
	}
	s.closes(t)
}

func TestResetEndsBothDirections(t *testing.T) {
	onEveryPath(t, "", func(t *testing.T, s *relayServer) {
		_, origin := s.open(t)
		socket.Reset(origin)
		s.closes(t)
	})
}
