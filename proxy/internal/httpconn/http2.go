package httpconn

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStreams is how many requests one connection may have open at once.
	maxStreams = 100
	// StreamWindow is how much of one upload may wait in the proxy. The connection's
	// window fits all of its streams, so that stalled uploads never hold up another.
	// With a narrower one, git on curl 7.88 hangs near the end of some pushes.
	StreamWindow = 1 << 20
	// maxUnhandled is well above what net/http queues for a client that behaves.
	maxUnhandled = 1000
	// maxKeptTargetBytes bounds what the records of unhandled requests may hold.
	maxKeptTargetBytes = 256
)

type http2ConnKey struct{}

// newHTTP2Server returns a server for http2Conns, which have been decrypted.
func newHTTP2Server(timeout time.Duration) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(http2ConnKey{}).(*http2Conn).serve(w, r)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, http2ConnKey{}, conn)
		},
		ReadHeaderTimeout: timeout,
		// The reader enforces the real limit, since net/http's can end the whole connection.
		MaxHeaderBytes:               2 * maxHeadBytes,
		DisableGeneralOptionsHandler: true,
		// A client could flood standard error with the server's complaints.
		ErrorLog:  log.New(io.Discard, "", 0),
		Protocols: protocols,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:      maxStreams,
			MaxDecoderHeaderTableSize: hpackTableBytes,
			MaxReadFrameSize:          maxFrameBytes,
			MaxReceiveBufferPerStream: StreamWindow,
			// net/http documents only values below 4 MiB, so a test holds it to this one.
			MaxReceiveBufferPerConnection: (maxStreams + 1) * StreamWindow,
		},
	}
}

// serveHTTP2 returns at once. It reports false if the server is shutting down, and has left conn alone.
func (s *Server) serveHTTP2(conn net.Conn, handler TunnelHandler) bool {
	c := &http2Conn{Conn: conn, server: s, handler: handler, unhandled: map[uint32]http2Request{}}
	c.uploads = map[uint32]*http2Body{}
	c.reader = newHTTP2Reader(conn, c)
	single := &singleListener{conn: c}
	_ = s.http2.Serve(single) // The second Accept always fails.
	return single.taken
}

// An http2Conn makes sure that its Handler hears of each request once. Its [http2Reader] tells
// it of each one first. A request that net/http rejects is reported when the connection ends.
type http2Conn struct {
	net.Conn
	server  *Server
	handler TunnelHandler
	reader  *http2Reader
	ended   atomic.Bool

	mu        sync.Mutex
	unhandled map[uint32]http2Request // by stream
	uploads   map[uint32]*http2Body   // of the requests that are being handled, by stream
	malformed int                     // It counts the requests on a stream that has one already.
}

func (c *http2Conn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if err != nil {
		c.ended.Store(true)
	}
	return n, err
}

// started keeps what a record would need of a request, until it is served or reported.
func (c *http2Conn) started(id uint32, request http2Request) {
	if len(request.method) > maxKeptTargetBytes {
		request.method = strings.Clone(request.method[:maxKeptTargetBytes])
	}
	if maskStrayPercent(request.path) == request.path && len(request.path) > maxKeptTargetBytes {
		// Only a masked path is needed whole.
		request.path = strings.Clone(request.path[:maxKeptTargetBytes])
	}
	c.mu.Lock()
	if _, repeated := c.unhandled[id]; repeated {
		c.malformed++
	} else {
		c.unhandled[id] = request
	}
	flooded := len(c.unhandled)+c.malformed > maxUnhandled
	c.mu.Unlock()
	if flooded {
		c.handler.Flooded()
	}
}

// reset reports a request that the client has cancelled before its handler started,
// since net/http may then never start it.
func (c *http2Conn) reset(id uint32) {
	if request, unhandled := c.take(id); unhandled {
		c.report(request, Withdrawn)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if body := c.uploads[id]; body != nil {
		body.withdrawn.Store(true)
	}
}

// setUpload notes the body of a stream's request. Nil forgets it.
func (c *http2Conn) setUpload(id uint32, body *http2Body) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if body == nil {
		delete(c.uploads, id)
	} else {
		c.uploads[id] = body
	}
}

// take removes a request from unhandled, so that only one caller serves or reports it.
func (c *http2Conn) take(id uint32) (http2Request, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	request, unhandled := c.unhandled[id]
	delete(c.unhandled, id)
	return request, unhandled
}

func (c *http2Conn) report(request http2Request, fault Fault) {
	if request.malformed {
		c.handler.ServeUnread(Unread{Fault: MalformedHTTP2})
		return
	}
	c.handler.ServeUnread(Unread{Fault: fault, Method: request.method, Target: request.path})
}

// serve hands a request over, unless it has been reported already.
func (c *http2Conn) serve(w http.ResponseWriter, r *http.Request) {
	growStack(0) // Each request has a new goroutine.
	// The reader adds its value last, after any from the client.
	ids := r.Header.Values(streamHeader)
	r.Header.Del(streamHeader)
	if len(ids) == 0 {
		panic(http.ErrAbortHandler)
	}
	parsed, _ := strconv.ParseUint(ids[len(ids)-1], 10, 32) // The reader wrote it.
	id := uint32(parsed)
	if r.ContentLength != 0 {
		body := &http2Body{ReadCloser: r.Body, conn: c}
		r.Body = body
		c.setUpload(id, body)
		defer c.setUpload(id, nil)
	}
	request, unhandled := c.take(id)
	if !unhandled {
		panic(http.ErrAbortHandler)
	}
	if request.tooLarge {
		c.handler.ServeUnread(Unread{Fault: HeadTooLarge})
		const message = "fetchgate refused this request: its head is too large."
		http.Error(w, message, http.StatusRequestHeaderFieldsTooLarge)
		return
	}
	if r.RequestURI == maskStrayPercent(request.path) {
		r.RequestURI = request.path
	}
	if !c.server.handle(c.handler, w, r) {
		panic(http.ErrAbortHandler)
	}
}

func (c *http2Conn) Close() error {
	c.ended.Store(true)
	c.mu.Lock()
	left := slices.Collect(maps.Values(c.unhandled))
	for range c.malformed {
		left = append(left, http2Request{malformed: true})
	}
	clear(c.unhandled)
	c.malformed = 0
	c.mu.Unlock()
	for _, request := range left {
		c.report(request, NeverStarted)
	}
	return c.Conn.Close()
}

// An http2Body tells a malformed body from one whose client has left.
type http2Body struct {
	io.ReadCloser
	conn      *http2Conn
	withdrawn atomic.Bool
}

func (b *http2Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	ended := err == nil || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded)
	if ended || b.withdrawn.Load() || b.conn.ended.Load() {
		return n, err
	}
	return n, ErrMalformedBody
}

// ResetStream ends one HTTP/2 request from any goroutine, and leaves the others alone.
func ResetStream(w http.ResponseWriter) {
	// Setting a deadline fails only on a closed connection.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(longAgo)
	_ = controller.SetWriteDeadline(longAgo)
}

// A singleListener yields one connection.
type singleListener struct {
	conn  net.Conn
	taken bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
