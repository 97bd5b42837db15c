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
	// maxAttempts bounds how often an origin may turn one request away unhandled.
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

// A Call is a Request on its way.
type Call struct {
	*Request
	Pinned policy.Pinned
	// Connected is called once, when the origin's certificate has been verified and
	// no byte of the request has been sent. An error from it ends the call.
	Connected func(netip.AddrPort) error
	// Interim is called for each 1xx head but 101, and never after RoundTrip has returned.
	Interim func(status int, header http.Header)

	connected bool
	replay    *replayBuffer // made when the body is first sent over HTTP/2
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

// An unhandledError ends an attempt that the origin is known not to have handled.
type unhandledError struct{ error }

// A staleError ends an attempt on a connection that had been idle, and that closed
// without a byte of an answer. The origin has probably not seen the request.
type staleError struct{ error }

// RoundTrip sends a request, and returns once the final head of the answer has come.
// Reading the body of the request may go on until the Response's is closed.
func (p *Pool) RoundTrip(ctx context.Context, call *Call) (*Response, error) {
	p.inheritFor(call)
	resp, err := p.attemptUntilHandled(ctx, call)
	call.Pinned = policy.Pinned{} // A long answer must not keep an old policy from being freed.
	if call.replay != nil {
		call.replay.stopKeeping()
	}
	return resp, err
}

func (p *Pool) attemptUntilHandled(ctx context.Context, call *Call) (*Response, error) {
	needsNewConn := false
	for attempt := 1; ; attempt++ {
		resp, err := p.attempt(ctx, call, needsNewConn)
		if err == nil || ctx.Err() != nil || attempt == maxAttempts {
			return resp, err
		}
		_, unhandled := errors.AsType[unhandledError](err)
		_, stale := errors.AsType[staleError](err)
		switch {
		case unhandled && (call.replay == nil || call.replay.canReplay()):
			// The pause keeps an origin that refuses everything from being hammered.
			time.Sleep(time.Duration(attempt-1) * time.Millisecond)
		case stale && call.isSafe():
			needsNewConn = true
		default:
			return nil, err
		}
	}
}

func (p *Pool) attempt(ctx context.Context, call *Call, needsNewConn bool) (*Response, error) {
	c, err := p.reserveFor(ctx, call, needsNewConn)
	if err != nil {
		return nil, err
	}
	if !call.connected {
		if err := call.Connected(c.address()); err != nil {
			c.release()
			return nil, err
		}
		call.connected = true
	}
	return c.roundTrip(ctx, call)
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
