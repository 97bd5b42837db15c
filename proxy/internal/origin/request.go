package origin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxResponseHeadBytes = 1 << 20
	// continueTimeout is how long a body waits for an origin that ignores Expect.
	continueTimeout = time.Second
	// maxAttempts bounds how often an origin may refuse one request without processing it.
	maxAttempts = 100
)

// A Request is what an origin gets. It has no hop-by-hop headers but those of an upgrade.
type Request struct {
	Method string
	URI    string // the path and query, exactly as they are to be sent
	Header http.Header
	Body   io.Reader // nil if there is none
	Length int64     // of Body, or -1 if it is not known
	// Evict ends the request with a refusal, once a budget has taken its memory. It does not block.
	Evict func(refusal error)
}

// A Call is a Request with a connection to its origin, over which nothing has been sent.
// Exactly one of Send and Cancel must be called.
type Call struct {
	*Request
	pool     *Pool
	pinned   policy.Pinned
	first    conn
	attempts int // It is how often the request may be sent.
	interim  func(status int, header http.Header)
	replay   *replayBuffer // It is made when the body is first sent over HTTP/2.
}

// A Response is an origin's answer. Its Body must be closed. After a 101, that is
// the connection itself, and can be written too.
type Response struct {
	*http.Response
	// Spelling maps canonical header names to the origin's, where those differ.
	Spelling map[string]string
	// BodyStarted is true if the first read of Body is known not to wait.
	BodyStarted bool
}

// A conn is a connection to an origin that has been reserved for one request.
// Exactly one of roundTrip and release must be called.
type conn interface {
	address() netip.AddrPort
	roundTrip(context.Context, *Call) (*Response, error)
	release()
}

// An unprocessedError ends an attempt that the origin is known not to have processed.
type unprocessedError struct{ error }

// A staleError ends an attempt on a connection that had been idle, and that closed
// without a byte of an answer. The origin has probably not seen the request.
type staleError struct{ error }

// Connect reserves a connection for a request, and verifies the origin's certificate.
func (p *Pool) Connect(ctx context.Context, r *Request, pinned policy.Pinned) (*Call, error) {
	call := &Call{Request: r, pool: p, pinned: pinned, attempts: maxAttempts}
	if call.isSafe() && p.isUnused() {
		p.takeFromCache(pinned)
	}
	var err error
	call.first, err = p.reserve(ctx, call, false)
	return call, err
}

// ConnectAlone is [Pool.Connect] with a new HTTP/1.1 connection, which carries nothing else
// and is closed when ctx ends. The origin cannot tell what else the client has open.
func (d *Dialer) ConnectAlone(ctx context.Context, r *Request, pinned policy.Pinned) (*Call, error) {
	call := &Call{Request: r, pool: &Pool{dialer: d, life: ctx}, pinned: pinned, attempts: 1}
	var err error
	call.first, err = call.pool.reserve(ctx, call, true)
	return call, err
}

// Addr returns the address to which the call is connected.
func (c *Call) Addr() netip.AddrPort { return c.first.address() }

// Cancel gives the connection up unused.
func (c *Call) Cancel() { c.first.release() }

// Send sends the request, and returns once the final head of the answer has come. Before
// that, it gives interim each 1xx head but 101. Reading the request's body may go on until
// the Response's is closed.
func (c *Call) Send(ctx context.Context, interim func(status int, header http.Header)) (*Response, error) {
	c.interim = interim
	defer func() {
		// A long answer must not keep an old policy, or a failed connection, from being freed.
		c.pinned = policy.Pinned{}
		c.first = nil
		if c.replay != nil {
			c.replay.stopKeeping()
		}
	}()
	connection := c.first
	needsNewConn := false
	for attempt := 1; ; attempt++ {
		resp, err := connection.roundTrip(ctx, c)
		if err == nil || ctx.Err() != nil || attempt == c.attempts {
			return resp, err
		}
		_, unprocessed := errors.AsType[unprocessedError](err)
		_, stale := errors.AsType[staleError](err)
		switch {
		case unprocessed && (c.replay == nil || c.replay.canReplay()):
			// The pause keeps an origin that refuses everything from being hammered.
			time.Sleep(time.Duration(attempt-1) * time.Millisecond)
		case stale && c.isSafe():
			needsNewConn = true
		default:
			return nil, err
		}
		if connection, err = c.pool.reserve(ctx, c, needsNewConn); err != nil {
			return nil, err
		}
	}
}

// isSafe reports whether the request only reads, so that sending it again can do
// no harm (RFC 9110, section 9.2).
func (r *Request) isSafe() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return r.Body == nil
	}
	return false
}
