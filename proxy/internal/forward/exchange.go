// Package forward takes one request through the filters to its origin, and the
// answer back to the client.
//
// Start at [Exchange], whose steps proxy/request.go calls in order. filter.go is what a
// filter implements, and respond.go and websocket.go pass the answer on. The other files
// are for a request's body (upload*.go), a request under links (fetch*.go), a compressed
// answer (encoding.go, decoders.go), and a request that loses its memory (eviction.go).
package forward

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
)

// An Exchange is one request and its response. Its methods are steps of the request's path,
// and are listed in their order. Finish must come last, even after a panic.
type Exchange struct {
	flow *flow.Flow
	w    http.ResponseWriter
	r    *http.Request
	pool *origin.Pool

	out      *Outgoing // nil until the filters run
	upload   *upload   // nil if the request has no body
	replies  replies
	eviction eviction
	fetch    *fetch           // nil unless the proxy asks on its own behalf
	response *origin.Response // nil until the origin has answered

	owesBody bool // The client has the answer's head, and not all of its body.
	ended    bool // End or abort has been called, so nothing else has panicked.
	outcome  flow.Outcome
}

// NewExchange starts the exchange of a request. The caller must cancel r's context after Finish.
func NewExchange(f *flow.Flow, w http.ResponseWriter, r *http.Request, pool *origin.Pool) *Exchange {
	return &Exchange{flow: f, w: w, r: r, pool: pool}
}

// Filter returns the request as the filters leave it.
func (x *Exchange) Filter(filters []Filter) (*Outgoing, error) {
	out := &Outgoing{Flow: x.flow}
	x.out = out
	out.Method = x.r.Method
	out.URI = x.flow.Target().Path() + queryOf(x.r.RequestURI)
	out.Header = requestHeader(x.r)
	if x.r.ContentLength != 0 {
		x.upload = &upload{flow: x.flow, source: x.r.Body, length: x.r.ContentLength}
		out.Body = x.upload
		out.Length = x.r.ContentLength
	}
	x.eviction.client = http.NewResponseController(x.w)
	x.eviction.upload = x.upload
	out.Context, x.eviction.cancel = context.WithCancel(x.r.Context())
	out.Evict = x.eviction.evict
	if x.r.ProtoMajor == 2 {
		countUploadWindow(out)
	}
	var err error
	x.replies, err = applyFilters(filters, out)
	return out, err
}

// Redirect answers in the origin's place.
func (x *Exchange) Redirect(url string) {
	x.flow.Redirect(url)
	x.w.Header().Set("Location", url)
	x.w.Header().Set("Proxy-Status", "fetchgate; error=proxy_internal_response")
	x.w.WriteHeader(http.StatusTemporaryRedirect)
}

// Connect gets a connection to one of the flow's pinned addresses, and sends nothing.
// A fetch gets a new one from dialer, and any other request one from its pool.
func (x *Exchange) Connect(ctx context.Context, dialer *origin.Dialer) (call *origin.Call, err error) {
	if x.fetch != nil {
		call, err = dialer.ConnectAlone(ctx, &x.out.Request, x.flow.Pinned())
	} else {
		call, err = x.pool.Connect(ctx, &x.out.Request, x.flow.Pinned())
	}
	if err != nil {
		return nil, x.replies.originFailed(err)
	}
	x.flow.Addr = call.Addr()
	return call, nil
}

// Send sends the request, and waits for the final head of the origin's answer.
func (x *Exchange) Send(ctx context.Context, call *origin.Call) error {
	resp, err := call.Send(ctx, x.passInterim)
	if err != nil {
		return x.replies.originFailed(err)
	}
	if x.fetch != nil {
		resp, err = x.spoolAnswer(resp)
	}
	x.response = resp
	return err
}

// Respond passes the origin's answer on. It fails only while the client has had no head.
func (x *Exchange) Respond() error {
	x.outcome.Status = x.response.StatusCode
	if x.response.StatusCode == http.StatusSwitchingProtocols {
		return x.switchProtocols(x.response)
	}
	return x.passAnswer(x.response)
}

// End takes the result of the steps. If that is an error, it answers the client.
func (x *Exchange) End(err error) {
	x.ended = true
	if err == nil {
		return
	}
	if x.fetch != nil && x.response == nil {
		err = cmp.Or(context.Cause(x.fetch.ctx), err)
		x.fetch.end()
		x.fetch = nil
	}
	// Nothing that a client does can make a fetch fail.
	if !x.flow.IsFetch() {
		err = x.causeOf(err)
	}
	if x.flow.State() != flow.Open {
		x.flow.Refuse(err).Serve(x.w, x.r)
		return
	}
	// The request has its decision already, so the cause goes into its close.
	x.outcome.Failure = err
	x.flow.ErrorResponse(err).Serve(x.w, x.r)
}

// causeOf returns err, unless that is only an effect of what the client did.
func (x *Exchange) causeOf(err error) error {
	if refusal := x.eviction.cause(); refusal != nil {
		return refusal
	}
	reason := policy.RefusalIn(err).Reason
	if reason != policy.ConnectFailed && reason != policy.InternalError {
		return err
	}
	if x.r.Context().Err() != nil || x.pool.Closed() {
		return flow.ClientClosed("the response", nil)
	}
	if x.upload != nil {
		return cmp.Or(x.upload.failure(), err)
	}
	return err
}

var errPanicked = errors.New("the proxy failed while it handled the request")

// Finish frees what the exchange holds, and ends its flow.
func (x *Exchange) Finish() {
	if x.response != nil {
		x.response.Body.Close()
	}
	if refusal := x.eviction.enter(finished); refusal != nil {
		x.outcome.Failure = refusal
	}
	if x.upload != nil {
		x.upload.finish(x.w)
	}
	if !x.ended {
		x.outcome.Failure = errPanicked
	}
	switch {
	case x.fetch != nil && x.response != nil:
		x.closeAfterFetch()
	case x.flow.State() == flow.Open:
		x.flow.Close(x.outcome)
	case x.flow.State() == flow.Undecided:
		x.flow.Refuse(errPanicked)
	}
}
