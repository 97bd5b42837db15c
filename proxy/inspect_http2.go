package proxy

import (
	"bytes"
	"encoding/binary"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxStreams = 100 // of one connection, at once
	// maxUnhandled is well above what net/http queues for a client that behaves.
	maxUnhandled = 1000

	http2PrefaceBytes = 24
	http2Headers      = 1 // the type of frame that starts a request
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

	skip   int     // bytes before the next frame
	head   [9]byte // of that frame
	filled int
	last   uint32 // the highest stream

	mu        sync.Mutex
	unhandled int
	closed    bool
}

func (c *http2Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(c.skip, len(rest))
		copied := copy(c.head[c.filled:], rest[skipped:])
		rest, c.skip, c.filled = rest[skipped+copied:], c.skip-skipped, c.filled+copied
		if c.filled < len(c.head) {
			continue
		}
		c.skip, c.filled = int(binary.BigEndian.Uint32(c.head[:])>>8), 0
		if stream := binary.BigEndian.Uint32(c.head[5:]) &^ (1 << 31); c.head[3] == http2Headers && stream > c.last {
			c.last = stream
			c.start()
		}
	}
	return n, err
}

func (c *http2Conn) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unhandled++; c.unhandled > maxUnhandled {
		c.client.inspection.cut(policy.LimitExceeded)
	}
}

// handle takes charge of a request, and reports whether Close has not.
func (c *http2Conn) handle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unhandled--
	return !c.closed
}

func (c *http2Conn) Close() error {
	c.mu.Lock()
	unhandled := c.unhandled
	c.closed, c.unhandled = true, 0
	c.mu.Unlock()
	for range unhandled {
		f := c.client.server.begin(audit.Request, c.client)
		f.rec.SetTarget(f.tunnel.target, "")
		f.refuse(&policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request is not well-formed HTTP/2, or was withdrawn"})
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
