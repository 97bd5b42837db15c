// Package forward takes one request through the filters to its origin, and the
// answer back to the client.
package forward

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A Route is the way to one origin.
type Route struct {
	Filters []Filter
	Pool    *origin.Pool
	Dialer  *origin.Dialer // for fetches, which share no connection
}

// An exchange is one request and its response.
type exchange struct {
	route    Route
	flow     *flow.Flow
	w        http.ResponseWriter
	r        *http.Request
	upload   *upload // nil if the request has no body
	fetch    *fetch  // nil unless the proxy is reading the answer on its own behalf
	replies  replies
	eviction eviction

	allowed    bool
	owesBody   bool // The client has the answer's head, and not all of its body.
	deliberate bool // The exchange has ended in one of the ways that it is meant to.
	outcome    flow.Outcome
}

// Forward sends a request that the policy has admitted, and ends its flow. The
// caller must cancel the request's context afterwards.
func (route Route) Forward(f *flow.Flow, w http.ResponseWriter, r *http.Request) {
	x := &exchange{route: route, flow: f, w: w, r: r}
	if r.ContentLength != 0 {
		x.upload = &upload{flow: f, source: r.Body, length: r.ContentLength}
	}
	// This also runs after a panic, which is how a truncated response is aborted.
	defer x.finish()
	x.run()
	x.deliberate = true
}

func (x *exchange) run() {
	out, err := x.filter()
	if err != nil {
		x.fail(err)
		return
	}
	if out.RedirectTo != "" {
		x.redirect(out.RedirectTo)
		return
	}
	var resp *origin.Response
	if out.Fetch != nil {
		resp, err = x.startFetch(out)
	} else {
		resp, err = x.send(out.Context, out, x.route.Pool.RoundTrip, x.passInterim)
	}
	if err != nil {
		x.fail(err)
		return
	}
	defer resp.Body.Close()
	x.outcome.Status = resp.StatusCode
	if resp.StatusCode == http.StatusSwitchingProtocols {
		x.switchProtocols(resp)
	} else {
		x.respond(out, resp)
	}
}

// filter returns the request as the filters leave it.
func (x *exchange) filter() (*Request, error) {
	out := &Request{Flow: x.flow, Context: x.r.Context()}
	out.Method = x.r.Method
	out.URI = x.flow.Target().Path() + queryOf(x.r.RequestURI)
	out.Header = requestHeader(x.r)
	if x.upload != nil {
		out.Body = x.upload
		out.Length = x.r.ContentLength
	}
	out.Evict = x.eviction.allow(x, out)
	var err error
	x.replies, err = applyFilters(x.route.Filters, out)
	return out, err
}

// redirect answers in the origin's place.
func (x *exchange) redirect(url string) {
	x.flow.Redirect(url)
	x.w.Header().Set("Location", url)
	x.w.Header().Set("Proxy-Status", "fetchgate; error=proxy_internal_response")
	x.w.WriteHeader(http.StatusTemporaryRedirect)
}

type roundTripFunc func(context.Context, *origin.Call) (*origin.Response, error)

// send asks the origin, and gives interim each 1xx head.
func (x *exchange) send(
	ctx context.Context, out *Request, roundTrip roundTripFunc, interim func(int, http.Header),
) (*origin.Response, error) {
	if err := x.flow.FinishLookup(ctx); err != nil {
		return nil, err
	}
	resp, err := roundTrip(ctx, &origin.Call{
		Request:   &out.Request,
		Pinned:    x.flow.Pinned(),
		Connected: x.allow,
		Interim:   interim,
	})
	if _, explained := errors.AsType[*policy.Refusal](err); err != nil && !explained {
		err = origin.ConnectFailed(x.replies.describe(err))
	}
	return resp, err
}

// queryOf returns the query of a request's target with its question mark, or "".
func queryOf(requestURI string) string {
	sent, _, _ := strings.Cut(requestURI, "#")
	if start := strings.IndexByte(sent, '?'); start >= 0 {
		return sent[start:]
	}
	return ""
}

// allow writes the allow record at the last moment before the request is sent.
func (x *exchange) allow(addr netip.AddrPort) error {
	x.flow.SetAddr(addr)
	err := x.flow.Allow()
	x.allowed = err == nil
	return err
}

func (x *exchange) passInterim(status int, header http.Header) {
	if !x.r.ProtoAtLeast(1, 1) {
		return // An HTTP/1.0 client would take it for the answer.
	}
	cleanReplyHeader(status, header)
	x.replies.filterHeader(status, header)
	copyHeader(x.w.Header(), header, nil)
	// This key, which is never sent in a 1xx, makes net/http copy the header. Otherwise
	// HTTP/2 may still be reading the map after a cancel, and changing it can crash.
	x.w.Header()["Content-Length"] = nil
	x.w.WriteHeader(status)
	clear(x.w.Header())
}

// respond passes the origin's answer on, each part as soon as it has come.
func (x *exchange) respond(out *Request, resp *origin.Response) {
	cleanReplyHeader(resp.StatusCode, resp.Header)
	announceTrailers(resp.Response)
	hasBody := mayHaveBody(x.r.Method, resp.Response)
	body, err := x.replies.filterResponse(out, resp.Response)
	if err == nil && hasBody && x.fetch != nil {
		err = checkFetchLength(resp)
	}
	if err == nil {
		err = x.eviction.beginAnswer()
	}
	if err != nil {
		x.fail(err)
		return
	}

	header := x.w.Header()
	// A nil value keeps net/http from inventing these headers when the origin sent none.
	header["Content-Type"] = nil
	header["Date"] = nil
	copyHeader(header, resp.Header, resp.Spelling)
	x.w.WriteHeader(resp.StatusCode)

	if hasBody {
		x.owesBody = true
		x.passBody(body, !resp.BodyStarted)
		x.owesBody = false
	} else if len(resp.Trailer) > 0 {
		x.passBody(resp.Body, true) // The trailers arrive with the end of an empty body.
	}
	x.passTrailers(resp.Trailer)
}

// passBody aborts the response if it cannot be completed, so that the client can tell.
func (x *exchange) passBody(body io.Reader, sendHeadAlone bool) {
	client := http.NewResponseController(x.w)
	if sendHeadAlone {
		_ = client.Flush() // If the client has left, the next write fails too.
	}
	buf := relay.GetBuffer()
	defer relay.PutBuffer(buf)
	for {
		n, readErr := body.Read(buf[:])
		if n > 0 {
			x.flow.Down.Add(int64(n))
			if _, err := x.w.Write(buf[:n]); err != nil {
				x.abort()
			}
		}
		// This also sends the head if a filter has held back the start of the body.
		_ = client.Flush()
		if errors.Is(readErr, io.EOF) {
			return
		}
		if readErr != nil {
			x.noteBrokenBody(readErr)
			x.abort()
		}
	}
}

// abort makes net/http break the response off. It does not return.
func (x *exchange) abort() {
	x.deliberate = true
	panic(http.ErrAbortHandler)
}

func (x *exchange) noteBrokenBody(err error) {
	if !errors.Is(err, errFetchTooLarge) {
		err = x.replies.brokeOff(err)
	}
	cause := x.causeOf(err)
	// A client may stop reading an answer whenever it likes.
	if audit.RefusalIn(cause).Reason != policy.ClientClosed {
		x.outcome.Failure = cause
	}
}

func (x *exchange) passTrailers(trailer http.Header) {
	cleanReplyHeader(0, trailer)
	for name, values := range trailer {
		if len(values) == 0 {
			delete(trailer, name) // It was announced, and did not come.
		}
	}
	if len(trailer) == 0 {
		return
	}
	x.replies.filterHeader(0, trailer)
	for name, values := range trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
}

// fail answers a request for which there is no response to pass on.
func (x *exchange) fail(err error) {
	cause := err
	if !x.flow.IsFetch() {
		cause = x.causeOf(err)
	}
	if !x.allowed {
		x.flow.Refuse(cause).Serve(x.w, x.r)
		return
	}
	// The request has its decision already, so the cause goes into its close.
	x.outcome.Failure = cause
	x.flow.Notice(cause).Serve(x.w, x.r)
}

// causeOf returns err, unless that is only an effect of what the client did.
func (x *exchange) causeOf(err error) error {
	if refusal := x.eviction.cause(); refusal != nil {
		return refusal
	}
	reason := audit.RefusalIn(err).Reason
	if reason != policy.ConnectFailed && reason != audit.InternalError {
		return err
	}
	if x.r.Context().Err() != nil || x.route.Pool.Closed() {
		return flow.ClientClosed("the response", nil)
	}
	if x.upload != nil {
		if cause := x.upload.failure(); cause != nil {
			return cause
		}
	}
	return err
}

var errPanicked = errors.New("the proxy failed while it handled the request")

func (x *exchange) finish() {
	if refusal := x.eviction.finish(); refusal != nil {
		x.outcome.Failure = refusal
	}
	if x.upload != nil {
		x.upload.finish(x.w)
	}
	if !x.deliberate {
		x.outcome.Failure = errPanicked
	}
	switch {
	case x.fetch != nil:
		x.closeAfterFetch()
	case x.allowed:
		x.flow.Close(x.outcome)
	case !x.flow.Ended():
		x.flow.Refuse(errPanicked)
	}
}
