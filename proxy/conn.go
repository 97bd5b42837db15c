package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const maxKeptLineBytes = 1024

// A clientConn is a client's connection as net/http sees it. net/http answers
// or drops some requests before any handler runs; clientConn notices, so that
// those too get a refusal and a record.
type clientConn struct {
	net.Conn
	server   *Server
	client   string
	closed   sync.Once
	uploaded atomic.Int64 // toward the upload limit

	leaving    atomic.Bool // net/http is giving it up
	connecting *flow       // the tunnel that goproxy is dispatching
	inspection *inspection // the tunnel that this connection is inside, if any

	mu       sync.Mutex
	since    time.Time // when the wait for the current request began
	reused   bool      // it has had a request before
	handled  bool      // the current request has reached a handler, or has its record
	heard    bool      // some of it has arrived
	line     string    // its first line, if that came whole and is short
	readErr  error
	waits    int    // read deadlines that net/http has set for it
	status   string // replaces the status line of the next response
	leftover []byte // what arrived behind a CONNECT
}

type connKey struct{}

// newHTTPServer returns a server for clientConns.
func (s *Server) newHTTPServer(handle func(http.ResponseWriter, *http.Request, *clientConn)) *http.Server {
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c := r.Context().Value(connKey{}).(*clientConn)
			c.claim()
			handle(w, r, c)
		}),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if http2, ok := c.(*http2Conn); ok {
				c = http2.client
			}
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if c, ok := c.(*clientConn); ok && state == http.StateIdle {
				c.reset()
			}
		},
		ReadHeaderTimeout:            s.cfg.HeaderTimeout,
		MaxHeaderBytes:               maxHeadBytes - headSlack,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     s.cfg.ErrorLog,
	}
}

// claim takes charge of the current request, and reports whether no one had.
func (c *clientConn) claim() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := !c.handled
	c.handled = true
	return first
}

func (c *clientConn) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reused, c.since = true, time.Now()
	c.handled, c.heard, c.line, c.readErr, c.waits = false, false, "", nil, 0
}

// SetReadDeadline notices a pipelined request, which Read saw with the one
// before: net/http sets a second deadline once it has the request's start.
func (c *clientConn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	if !c.handled {
		if c.waits++; c.waits == 1 {
			growStack(0) // this is the first call on a connection's goroutine
		}
		c.heard = c.heard || c.reused && c.waits > 1
	}
	c.mu.Unlock()
	return c.Conn.SetReadDeadline(t)
}

// waited reports whether the connection has been without a request for d.
func (c *clientConn) waited(d time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.handled && time.Since(c.since) >= d
}

func (c *clientConn) Read(p []byte) (int, error) {
	if c.leaving.Load() { // its background read would only be interrupted
		return 0, os.ErrDeadlineExceeded
	}
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readErr = err
	if got := bytes.TrimLeft(p[:n], "\r\n"); !c.handled && !c.heard && len(got) > 0 {
		c.heard = true
		if end := bytes.IndexByte(got, '\n'); end >= 0 && end <= maxKeptLineBytes {
			c.line = string(got[:end])
		} else if bytes.HasPrefix(got, []byte("CONNECT ")) {
			c.line = "CONNECT "
		}
	}
	return n, err
}

func (c *clientConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	handled, status := c.handled, c.status
	c.status = ""
	c.mu.Unlock()
	switch end := bytes.IndexByte(p, '\r'); {
	case !handled:
		c.refuseUnread(p)
		return len(p), nil
	case status != "" && end >= 0 && bytes.HasPrefix(p, []byte("HTTP/1.")):
		// net/http has no way to set the reason phrase, which is all that most clients show.
		if _, err := c.Conn.Write(append([]byte(string(p[:len("HTTP/1.1 ")])+status), p[end:]...)); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *clientConn) setStatus(status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
}

// refuseUnread records a request that reached no handler. answer is what
// net/http wanted to reply, or nil if it only closed the connection.
func (c *clientConn) refuseUnread(answer []byte) {
	c.mu.Lock()
	mine, line, readErr := !c.handled && (c.heard || answer != nil), c.line, c.readErr
	c.handled = true
	c.mu.Unlock()
	if !mine {
		return
	}

	method, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	event := audit.Request
	if method == http.MethodConnect && c.inspection == nil {
		event = audit.Connect
	}
	f := c.server.begin(event, c)
	if i := strings.LastIndex(rest, " HTTP/"); i >= 0 { // any other line may be a header, with a credential
		f.rec.Target = audit.Redact(rest[:i])
	}
	switch {
	case c.server.draining.Load() && readErr != nil:
		f.refuse(&policy.Refusal{Reason: audit.Shutdown})
	case answer == nil || readErr != nil:
		f.refuse(clientClosed("the request's head", readErr))
	case bytes.HasPrefix(answer, []byte("HTTP/1.1 431")):
		f.refuse(&failure{
			refusal: policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request's head is larger than 64 KiB"},
			status:  http.StatusRequestHeaderFieldsTooLarge, kind: "http_request_error",
		}).writeTo(c)
	default:
		f.refuse(&policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request is not well-formed HTTP/1"}).writeTo(c)
	}
}

// hangUp ends the connection from any goroutine, without blocking. Whoever is
// using it then fails, and calls Close.
func (c *clientConn) hangUp() {
	if c.inspection != nil { // closing TLS would write
		c = c.inspection.conn
	}
	c.Conn.Close()
}

func (c *clientConn) Close() error {
	c.refuseUnread(nil)
	c.closed.Do(func() { c.server.forget(c) })
	return c.Conn.Close()
}

// CloseWrite lets net/http and ReverseProxy half-close.
func (c *clientConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// expectWithin gives the next reads a deadline; 0 removes it.
func expectWithin(conn net.Conn, d time.Duration) {
	var deadline time.Time
	if d > 0 {
		deadline = time.Now().Add(d)
	}
	_ = conn.SetReadDeadline(deadline) // fails only once closed, and then so does the read
}
