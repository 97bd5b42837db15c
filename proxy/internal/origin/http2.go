package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A distant origin needs a wide window for full speed. It may send a whole window of an
// answer whose client has paused, and the proxy must hold that to reach the other streams.
// net/http fixes the window for each connection, so a pool has connections of two kinds,
// and only a few of its downloads at once may use the wide kind.
const (
	wideWindow       = 4<<20 - 1 // HTTP2Config allows no more.
	narrowWindow     = 128 << 10
	maxWideDownloads = 4
	// maxFrameBytes bounds the buffer that each connection keeps for reading frames.
	maxFrameBytes = 64 << 10
)

// An http2Conn carries many requests at once. net/http speaks the protocol, through these layers:
//
//	client -> throttle -> tracker -> TLS -> socket
type http2Conn struct {
	socket   *pooledSocket
	client   *http.ClientConn
	throttle *throttle
	tracker  *streamTracker

	streams atomic.Int32 // It also counts those that are only reserved.
}

func (c *http2Conn) isWide() bool { return c.throttle.window == wideWindow }

// An http2Stream is one request's reservation on an http2Conn.
type http2Stream struct {
	conn      *http2Conn
	uncount   func()           // It takes the stream out of the connection's count, and may be called again.
	throttled *throttledStream // It is nil until the request is sent.
}

func (c *http2Conn) newStream() *http2Stream {
	c.streams.Add(1)
	uncount := sync.OnceFunc(func() { c.streams.Add(-1) })
	return &http2Stream{conn: c, uncount: uncount}
}

// end must be called once the stream holds nothing of its answer.
func (s *http2Stream) end() {
	s.throttled.remove()
	s.uncount()
}

// wantsWide must be called with the lock held. It reports which kind the next request gets.
func (p *Pool) wantsWide() bool {
	downloads := 0
	for _, c := range p.http2Conns {
		if c.isWide() {
			downloads += int(c.streams.Load()) - c.throttle.lightStreams()
		}
	}
	return downloads < maxWideDownloads
}

// reserveStream must be called with the lock held. It returns nil if no connection
// that the request may use has room.
func (p *Pool) reserveStream() *http2Stream {
	wide := p.wantsWide()
	for _, c := range p.http2Conns {
		if c.isWide() == wide && c.client.Reserve() == nil {
			return c.newStream()
		}
	}
	return nil
}

// addHTTP2 starts HTTP/2 on a new connection, and reserves its first stream.
func (p *Pool) addHTTP2(socket *pooledSocket, secure *tls.Conn) (conn, error) {
	p.mu.Lock()
	window := narrowWindow
	if p.wantsWide() {
		window = wideWindow
	}
	p.mu.Unlock()
	c := &http2Conn{socket: socket, tracker: newStreamTracker(secure)}
	c.throttle = &throttle{Conn: c.tracker, window: int64(window), budget: streamBuffers}
	// TLS is done below net/http, which would not accept a throttle in place of a *tls.Conn.
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return c.throttle, nil },
		Protocols:   &protocols,
		HTTP2:       &http.HTTP2Config{MaxReceiveBufferPerStream: window, MaxReadFrameSize: maxFrameBytes},

		DisableCompression:     true,
		ExpectContinueTimeout:  continueTimeout,
		MaxResponseHeaderBytes: maxResponseHeadBytes,
	}
	// The address is never dialled, and a socket from a parent may have none.
	client, err := transport.NewClientConn(p.life, "http", "origin.invalid:443")
	if err == nil {
		err = client.Reserve()
	}
	if err != nil {
		socket.Close()
		return nil, ConnectFailed(err)
	}
	c.client = client
	p.expireWhenIdle(c)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.http2Conns = append(p.http2Conns, c)
	return c.newStream(), nil
}

// expireWhenIdle stands in for IdleConnTimeout. net/http starts that timer again when
// the last stream of a closed connection ends, which keeps the connection in memory.
func (p *Pool) expireWhenIdle(c *http2Conn) {
	expiry := time.AfterFunc(idleConnLife, func() {
		p.mu.Lock()
		idle := c.client.InFlight() == 0
		if idle {
			p.http2Conns = slices.DeleteFunc(p.http2Conns, func(other *http2Conn) bool { return other == c })
		}
		p.mu.Unlock()
		if idle {
			c.client.Close()
		}
	})
	c.client.SetStateHook(func(client *http.ClientConn) {
		if client.Err() != nil {
			expiry.Stop()
		} else {
			expiry.Reset(idleConnLife)
		}
	})
}

func (s *http2Stream) address() netip.AddrPort { return s.conn.socket.addr }

func (s *http2Stream) release() {
	s.conn.client.Release()
	s.uncount()
}

func (s *http2Stream) roundTrip(ctx context.Context, call *Call) (*Response, error) {
	// The throttle comes first, since the request that has the turn may wait for what it holds back.
	s.throttled = s.conn.throttle.addStream(call.pinned.Admitted().Role(), call.Request)
	tracked, err := s.conn.tracker.takeTurn(ctx)
	if err != nil {
		s.conn.client.Release()
		s.end()
		return nil, err
	}
	defer tracked.untrack()
	// net/http calls these hooks from its own goroutines, even after a cancel.
	interim := make(chan interimHead, maxInterimHeads)
	trace := &httptrace.ClientTrace{
		WroteHeaders: tracked.endTurn,
		WroteRequest: func(httptrace.WroteRequestInfo) { s.throttled.requestSent() },
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			select {
			case interim <- interimHead{status, http.Header(header)}:
				return nil
			default:
				return errors.New("the origin sent too many 1xx heads")
			}
		},
	}
	request := s.newRequest(ctx, call).WithContext(httptrace.WithClientTrace(ctx, trace))
	resp, err := s.await(request, call, interim)
	if err != nil {
		s.end()
		err = fmt.Errorf("the origin gave no answer: %w", err)
		sent, refused := tracked.status()
		if refused || !sent && s.conn.client.Available() == 0 {
			err = unprocessedError{err}
		}
		return nil, err
	}
	s.throttled.headReceived(strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"))
	resp.Body = &http2Body{ReadCloser: resp.Body, stream: s}
	return &Response{Response: resp}, nil
}

// maxInterimHeads is how many 1xx heads may wait for a slow client.
const maxInterimHeads = 8

type interimHead struct {
	status int
	header http.Header
}

// await passes 1xx heads on from the caller's goroutine. If net/http's reader did
// that, a slow client would hold up every stream of the connection.
func (s *http2Stream) await(
	request *http.Request, call *Call, interim <-chan interimHead,
) (resp *http.Response, err error) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		resp, err = s.conn.client.RoundTrip(request)
	}()
	for {
		select {
		case head := <-interim:
			call.interim(head.status, head.header)
		case <-answered:
			if len(interim) == 0 {
				return resp, err
			}
		}
	}
}

func (s *http2Stream) newRequest(ctx context.Context, call *Call) *http.Request {
	authority := call.pinned.Admitted().Target().Authority()
	request := &http.Request{Method: call.Method, URL: urlOf(call.URI), Host: authority, Header: call.Header}
	request.URL.Host = authority
	if call.Header["User-Agent"] == nil {
		request.Header = call.Header.Clone()
		request.Header.Set("User-Agent", "") // An empty one keeps net/http from adding its own.
	}
	if call.Body != nil {
		if call.replay == nil {
			call.replay = newReplayBuffer(ctx, call.pinned.Admitted().Role(), call.Request)
		}
		request.Body = call.replay.newReader()
		request.ContentLength = call.Length
	}
	return request
}

// urlOf returns a URL without a host, whose RequestURI is uri if [fitsHTTP2] says so.
func urlOf(uri string) *url.URL {
	path, query, hasQuery := strings.Cut(uri, "?")
	u := &url.URL{Scheme: "https", RawQuery: query, ForceQuery: hasQuery}
	if !strings.HasPrefix(path, "//") {
		u.Opaque = path
		return u
	}
	// As opaque data, this path would be taken for a host.
	u.RawPath = path
	u.Path, _ = url.PathUnescape(path) // A path that is malformed does not fit.
	return u
}

// fitsHTTP2 reports whether net/http can send uri as it is. It cannot if the path starts
// with two slashes and also has a character that should have been escaped.
func fitsHTTP2(uri string) bool { return urlOf(uri).RequestURI() == uri }

// An http2Body tells the throttle how far an answer has been read.
type http2Body struct {
	io.ReadCloser
	stream *http2Stream
}

func (b *http2Body) Read(p []byte) (int, error) {
	b.stream.throttled.beginRead()
	n, err := b.ReadCloser.Read(p)
	b.stream.throttled.endRead(n, n < len(p))
	return n, err
}

func (b *http2Body) Close() error {
	b.stream.end()
	return b.ReadCloser.Close()
}
