package proxy

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// An inspectedConn is the client's connection under the proxy's own TLS.
// Closing it ends the tunnel.
type inspectedConn struct {
	net.Conn
	inspection *inspection
	unread     []byte // the hello, which has been checked
	closed     sync.Once
}

func (c *inspectedConn) Read(p []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n = copy(p, c.unread)
		c.unread = c.unread[n:]
	} else {
		n, err = c.Conn.Read(p)
	}
	c.inspection.up.Add(int64(n))
	return n, err
}

func (c *inspectedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.inspection.down.Add(int64(n))
	return n, err
}

func (c *inspectedConn) Close() error {
	c.closed.Do(func() {
		x := c.inspection
		x.origins.close()
		x.conn.Close()
		x.close(0)
	})
	return nil
}

const (
	// maxOriginConns matters when an HTTP/2 client meets an HTTP/1 origin.
	maxOriginConns = 16
	// An origin soon drops a connection on which nothing was said.
	spareConnLife = 2 * time.Second
)

// origins are an inspected tunnel's connections, all to its pinned address.
type origins struct {
	tunnel *flow
	life   context.Context
	close  context.CancelFunc // closes them all

	spare   atomic.Pointer[originConn] // made before the 200, and not used yet
	expires time.Time
	open    int // guarded by Server.mu
}

func newOrigins(tunnel *flow, first net.Conn) *origins {
	o := &origins{tunnel: tunnel, expires: time.Now().Add(spareConnLife)}
	o.life, o.close = context.WithCancel(context.Background())
	o.spare.Store(o.adopt(first, func() {}))
	return o
}

// adopt ties conn to the tunnel's life, and calls closed when it ends.
func (o *origins) adopt(conn net.Conn, closed func()) *originConn {
	c := newOriginConn(conn, o.tunnel.rec.Pinned)
	unwatch := context.AfterFunc(o.life, func() { c.Close() })
	context.AfterFunc(c.life, func() { unwatch(); closed() })
	return c
}

func (o *origins) dial() (*originConn, error) {
	s := o.tunnel.server
	release, err := o.reserve()
	if err != nil {
		return nil, err
	}
	if spare := o.spare.Swap(nil); spare != nil {
		if time.Now().Before(o.expires) {
			context.AfterFunc(spare.life, release)
			return spare, nil
		}
		spare.Close()
	}
	conn, _, err := s.dialAny(o.life, []netip.AddrPort{o.tunnel.rec.Pinned})
	if err != nil {
		release()
		return nil, err
	}
	return o.adopt(conn, release), nil
}

// reserve takes a seat for each connection beyond the tunnel's own, so that one
// role cannot use up the descriptors of all.
func (o *origins) reserve() (release func(), err error) {
	s, q := o.tunnel.server, o.tunnel.quota
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.open > 0 && !s.takeSeat(q) {
		return nil, errFull
	}
	o.open++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if o.open--; o.open > 0 {
			s.leaveSeat(q)
		}
	}, nil
}
