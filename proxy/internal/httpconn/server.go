// Package httpconn serves HTTP to clients. It decides nothing, and reports every
// request to its connection's Handler, even one that cannot be read.
//
// net/http parses HTTP/1 requests, but its Server does not run their connections. It
// answers some requests before any handler sees them, cannot set a reason phrase, and
// chooses by itself when to close. A proxy must log the first and control the others.
//
// Start at conn.go for HTTP/1, which request.go and response.go serve, and at http2.go for HTTP/2.
package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const maxHeadBytes = 64 << 10

// longAgo is a deadline that interrupts a read or write at once.
var longAgo = time.Unix(1, 0)

// acceptPause is how long Serve waits when the machine has no room for another socket.
const acceptPause = 50 * time.Millisecond

// A Server serves clients, and the connections inside their inspected tunnels.
type Server struct {
	timeout  time.Duration
	errorLog *log.Logger
	http2    *http.Server
	draining atomic.Bool
	inner    sync.Map // Its keys are the HTTP/1 connections inside tunnels.
}

// NewServer returns a Server that waits for a request's head as long as timeout.
func NewServer(timeout time.Duration, errorLog *log.Logger) *Server {
	return &Server{timeout: timeout, errorLog: errorLog, http2: newHTTP2Server(timeout)}
}

// Serve serves the clients of l until it is closed.
func (s *Server) Serve(l *Listener) error {
	defer l.Close()
	return s.acceptAll(l, l.sockets, func(c *Conn) {
		c.handler = l.config.NewHandler(c)
		c.serve()
	})
}

// ServeRaw gives serve each client of sockets, until that is closed. They share the room in l,
// and each counts as waiting for a request until its [Conn.StopWaiting].
func (s *Server) ServeRaw(l *Listener, sockets net.Listener, serve func(*Conn)) {
	defer sockets.Close()
	_ = s.acceptAll(l, sockets, serve) // Once it is closed, its clients are refused.
}

func (s *Server) acceptAll(l *Listener, sockets net.Listener, serve func(*Conn)) error {
	complaints := rate.Sometimes{Interval: time.Second}
	for {
		c, err := l.accept(sockets)
		if err == nil {
			go serve(c)
			continue
		}
		if !isShortage(err) {
			return err
		}
		complaints.Do(func() { s.errorLog.Printf("warning: new clients must wait: %v", err) })
		time.Sleep(acceptPause)
	}
}

func isShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno.Temporary() || errno == syscall.ENOBUFS || errno == syscall.ENOMEM
}

// ServeTunnel serves conn, whose handshake is complete, and returns at once.
// It closes conn when it is done, or if the Server is draining.
func (s *Server) ServeTunnel(conn *tls.Conn, handler TunnelHandler) {
	if s.draining.Load() {
		conn.NetConn().Close()
		return
	}
	if IsHTTP2(conn) {
		if !s.serveHTTP2(conn, handler) {
			conn.NetConn().Close()
		}
		return
	}
	c := &Conn{Conn: conn, server: s, handler: handler}
	s.inner.Store(c, nil)
	go func() {
		defer s.inner.Delete(c)
		c.serve()
	}()
}

// IsHTTP2 reports whether the two ends of conn have agreed on HTTP/2.
func IsHTTP2(conn *tls.Conn) bool { return conn.ConnectionState().NegotiatedProtocol == "h2" }

// Drain ends connections between their requests, from now until ctx ends. It returns at once.
func (s *Server) Drain(ctx context.Context) {
	s.draining.Store(true)
	for c := range s.inner.Range {
		c.(*Conn).endIfIdle()
	}
	go func() { _ = s.http2.Shutdown(ctx) }()
}

// handle calls h, and reports whether it returned. A handler panics with
// [http.ErrAbortHandler] to break its response off.
func (s *Server) handle(h http.Handler, w http.ResponseWriter, r *http.Request) (returned bool) {
	defer func() {
		cause := recover()
		if err, _ := cause.(error); cause != nil && !errors.Is(err, http.ErrAbortHandler) {
			s.errorLog.Printf("panic serving a request: %v\n%s", cause, debug.Stack())
		}
	}()
	h.ServeHTTP(w, r)
	return true
}

// A Handler gets every request of one connection, each in exactly one call.
type Handler interface {
	// ServeHTTP gets a request whose target is in RequestURI, as it was sent. Its URL
	// field means nothing, since origins take targets that net/url cannot parse.
	http.Handler
	// ServeUnread gets a request that could not be read. It returns the bytes with
	// which to answer over HTTP/1, or nil to say nothing.
	ServeUnread(Unread) []byte
}

// A TunnelHandler is the Handler of a connection inside a tunnel.
type TunnelHandler interface {
	Handler
	// Flooded reports that the client has sent too many requests that cannot be
	// read. It must close the socket.
	Flooded()
}

// ErrMalformedBody is what reading a request's body gives if its framing or length is
// wrong. Any other error means that the client has left or was cut off.
var ErrMalformedBody = errors.New("the request's body is malformed")

// An Unread describes a request that reached no handler.
type Unread struct {
	Fault   Fault
	Method  string // empty if it is not known
	Target  string // as it was sent, so it may hold a credential; empty if it is not known
	ReadErr error  // from the connection's last read
}

// A Fault is why a request could not be read.
type Fault int

// The faults.
const (
	Incomplete Fault = iota
	FailedHandshake
	HeadTooLarge
	MalformedHTTP1
	MalformedHTTP2
	// Withdrawn is an HTTP/2 request that the client cancelled before it was handled.
	Withdrawn
	// NeverStarted is one that net/http turned away, or still held when the connection ended.
	NeverStarted
)
