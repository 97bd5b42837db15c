// Package httpconn serves HTTP to clients. It decides nothing, and reports every
// request to its connection's Handler, even one that cannot be read.
//
// net/http parses HTTP/1 requests, but its Server does not run their connections. It
// answers some requests before any handler sees them, cannot set a reason phrase, and
// chooses by itself when to close. A proxy must log the first and control the others.
package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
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
	complaints := rate.Sometimes{Interval: time.Second}
	for {
		c, err := l.accept()
		if err == nil {
			go c.serve()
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
		s.serveHTTP2(conn, handler)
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
