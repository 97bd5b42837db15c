package httpconn

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Connections that have no request yet are bounded, as each may hold a 64 KiB
// head. The slow ones make way for new clients.
const (
	maxWaiting = 4096
	slowAfter  = 500 * time.Millisecond
)

// ListenerConfig describes a Listener.
type ListenerConfig struct {
	// NewHandler returns the Handler of a connection that was just accepted.
	NewHandler func(*Conn) Handler
	// MaxSockets is how many sockets clients and origins may have between them.
	MaxSockets int
	// Origins returns how many connections to origins may be open now.
	Origins func() int
}

// A Listener accepts clients while there is room for them, and knows which are connected.
type Listener struct {
	sockets net.Listener
	config  ListenerConfig
	server  *Server
	closed  atomic.Bool

	mu    sync.Mutex
	conns map[*Conn]struct{}
}

// Listen wraps ln for [Server.Serve].
func (s *Server) Listen(ln net.Listener, config ListenerConfig) *Listener {
	return &Listener{sockets: ln, config: config, server: s, conns: map[*Conn]struct{}{}}
}

// accept waits until there is room, and then for a client.
func (l *Listener) accept(sockets net.Listener) (*Conn, error) {
	for !l.closed.Load() && l.isFull() {
		l.HangUpWaiting(slowAfter)
		time.Sleep(10 * time.Millisecond)
	}
	socket, err := sockets.Accept()
	if err != nil {
		return nil, err
	}
	if secure, ok := socket.(*tls.Conn); ok {
		socket = TLSConn{secure}
	}
	c := &Conn{Conn: socket, server: l.server, listener: l, awaitedSince: time.Now()}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed.Load() {
		socket.Close()
		return nil, net.ErrClosed
	}
	l.conns[c] = struct{}{}
	return c, nil
}

// Close stops accepting. Clients that are connected stay so.
func (l *Listener) Close() error {
	l.closed.Store(true)
	return l.sockets.Close()
}

// Len returns the number of clients that are connected.
func (l *Listener) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)
}

func (l *Listener) isFull() bool {
	clients := l.Len()
	origins := l.config.Origins()
	return clients+origins >= l.config.MaxSockets || clients-origins >= maxWaiting
}

// HangUpWaiting closes the sockets that have been without a request for d.
func (l *Listener) HangUpWaiting(d time.Duration) {
	l.hangUp(func(c *Conn) bool { return c.hasWaited(d) })
}

// HangUpAll closes every client's socket.
func (l *Listener) HangUpAll() {
	l.hangUp(func(*Conn) bool { return true })
}

// hangUp closes only the sockets. Whoever is using a connection then fails, and calls Close.
func (l *Listener) hangUp(chosen func(*Conn) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		if chosen(c) {
			c.Conn.Close()
		}
	}
}

func (l *Listener) forget(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, c)
}
