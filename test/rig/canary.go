package rig

import (
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A Canary is a TCP listener that keeps whatever reaches it.
type Canary struct {
	Addr string
	Port int

	mu     sync.Mutex
	visits []*visit
}

// A visit is a connection that keeps what is read from it.
type visit struct {
	net.Conn
	got  buffer
	done chan struct{}
}

func (v *visit) Read(p []byte) (int, error) { return io.TeeReader(v.Conn, &v.got).Read(p) }

// NewCanary listens on addr. It gives each connection to serve, unless that is
// nil, and then reads until the peer closes.
func NewCanary(t testing.TB, addr string, serve func(net.Conn)) *Canary {
	t.Helper()
	listener := Listen(t, addr)
	c := &Canary{Addr: listener.Addr().String(), Port: portOf(listener)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			v := &visit{Conn: conn, done: make(chan struct{})}
			c.mu.Lock()
			c.visits = append(c.visits, v)
			c.mu.Unlock()
			go func() {
				defer close(v.done)
				defer conn.Close()
				if serve != nil {
					serve(v)
				}
				_, _ = io.Copy(io.Discard, v)
			}()
		}
	}()
	return c
}

// Take waits for every connection so far to end. It returns their number and
// their bytes, and forgets them.
func (c *Canary) Take(t testing.TB) (conns int, received string) {
	t.Helper()
	// Connections are accepted in order, so none is still queued once ours is in.
	marker, err := net.Dial("tcp", c.Addr)
	assert.Must(t, err)
	marker.Close()
	var visits []*visit
	Eventually(t, "the canary to accept", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.IndexFunc(c.visits, func(v *visit) bool { return v.RemoteAddr().String() == marker.LocalAddr().String() })
		if i >= 0 {
			visits, c.visits = c.visits[:i], c.visits[i+1:]
		}
		return i >= 0
	})
	var all strings.Builder
	for _, v := range visits {
		select {
		case <-v.done:
		case <-time.After(Patience):
			t.Fatalf("a connection to the canary stays open, after %.200q", v.got.String())
		}
		all.WriteString(v.got.String())
	}
	return len(visits), all.String()
}

// WantNoConnection fails the test if anyone connected.
func (c *Canary) WantNoConnection(t testing.TB) {
	t.Helper()
	if conns, received := c.Take(t); conns > 0 {
		t.Errorf("the canary got %d connections and %.200q, want none", conns, received)
	}
}

// WantNoBytes fails the test if anyone sent a byte.
func (c *Canary) WantNoBytes(t testing.TB) {
	t.Helper()
	if _, received := c.Take(t); received != "" {
		t.Errorf("the canary got %d bytes, want none: %.200q", len(received), received)
	}
}

// BlackHole makes connections to addr hang, like a dead route.
func BlackHole(t testing.TB, addr string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux drops connections to a full backlog")
	}
	raw, err := Listen(t, addr).(*net.TCPListener).SyscallConn()
	assert.Must(t, err)
	assert.Must(t, raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), 0) }))
	assert.Must(t, err)
	Eventually(t, "the backlog to fill", func() bool {
		conn, err := net.DialTimeout("tcp", addr, 200*time.Millisecond)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
		}
		return err != nil
	})
}
