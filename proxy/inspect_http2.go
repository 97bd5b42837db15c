package proxy

import (
	"bytes"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxStreams = 100 // of one connection, at once
	// maxUnhandled is well above what net/http queues for a client that behaves.
	maxUnhandled = 1000

	// handlerGrace lets the handlers of a connection's last requests start.
	handlerGrace = 100 * time.Millisecond
)

// newHTTP2Server returns a server for http2Conns, which have been decrypted.
func (s *Server) newHTTP2Server() *http.Server {
	server := s.newHTTPServer(func(w http.ResponseWriter, r *http.Request, c *clientConn) {
		if c.Conn.(*http2Conn).handle() {
			s.serveInspected(w, r, c)
		}
	})
	server.Protocols = new(http.Protocols)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: maxStreams}
	server.ErrorLog = log.New(panicsOnly{s.cfg.ErrorLog}, "", 0)
	return server
}

// An http2Conn counts the requests that a client starts. net/http rejects some
// without telling anyone, and those get their records when the connection ends.
type http2Conn struct {
	net.Conn
	client *clientConn
	frames frameScanner

	mu        sync.Mutex
	unhandled int
	closed    bool
}

func (c *http2Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if started := c.frames.scan(p[:n]); c.add(started) > maxUnhandled {
		c.client.inspection.cut(policy.LimitExceeded)
	}
	return n, err
}

func (c *http2Conn) add(requests int) (unhandled int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unhandled += requests
	return c.unhandled
}

// handle takes charge of a request, and reports whether Close has not.
func (c *http2Conn) handle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unhandled = max(c.unhandled-1, 0)
	return !c.closed
}

func (c *http2Conn) Close() error {
	for giveUp := time.Now().Add(handlerGrace); c.add(0) > 0 && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
	c.mu.Lock()
	unhandled := c.unhandled
	c.closed, c.unhandled = true, 0
	c.mu.Unlock()
	for range unhandled {
		f := c.client.server.begin(audit.Request, c.client)
		f.rec.SetTarget(f.tunnel.target, "")
		f.rec.Decide(&policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request is not well-formed HTTP/2, or was withdrawn"})
		f.end(&f.rec) // not refuse, which would blame whatever has ended the tunnel
	}
	return c.Conn.Close()
}

// panicsOnly drops the HTTP/2 server's complaints, with which a client could
// flood standard error.
type panicsOnly struct{ *log.Logger }

func (l panicsOnly) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("http: panic")) || bytes.HasPrefix(p, []byte("http2: panic")) {
		l.Print(string(p))
	}
	return len(p), nil
}
