package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
)

const (
	// maxFetchTime runs from before the lookup to the answer's last byte.
	maxFetchTime = 30 * time.Second
	// maxFetchBytes bounds the answer's body as the origin sends it, and again once it is decoded.
	maxFetchBytes = 64 << 20
)

var errFetchTooSlow = &policy.Refusal{
	Reason: policy.ConnectFailed,
	Detail: fmt.Sprintf("the origin took more than the %s that a fetch under links has", maxFetchTime),
	Response: policy.Response{
		Status:    http.StatusGatewayTimeout,
		ErrorType: policy.ConnectionTimeout,
		Advice:    fmt.Sprintf("The host did not answer within %s; a later retry may help", maxFetchTime),
	},
}

var errFetchTooLarge = &policy.Refusal{
	Reason: policy.LimitExceeded,
	Detail: fmt.Sprintf("the %d MiB of a reply under links", maxFetchBytes>>20),
	Response: policy.Response{
		Advice: fmt.Sprintf("A reply under links may have %d MiB, so a retry will not help. "+
			"The policy must give this host an entry without links", maxFetchBytes>>20),
	},
}

// A fetch is an answer's body on its way from the origin into a spool. That side never
// waits for the client or for memory, and decodes nothing, so its work is the same
// whether the client reads, stalls or leaves.
type fetch struct {
	flow   *flow.Flow
	ctx    context.Context // No client can end it.
	cancel context.CancelFunc
	done   chan struct{} // It is closed once an answer's body has ended.
	err    error         // It says why the body is incomplete, and is set before done is closed.
}

// end must be called once, when the origin's side has finished.
func (f *fetch) end() {
	f.cancel()
	f.flow.EndFetch()
}

// BeginFetch makes the request a fetch, and returns the context for its remaining steps.
func (x *Exchange) BeginFetch() (context.Context, error) {
	detached, err := x.flow.BeginFetch(x.out.Context)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(detached, maxFetchTime, errFetchTooSlow)
	x.fetch = &fetch{flow: x.flow, ctx: ctx, cancel: cancel, done: make(chan struct{})}
	x.out.fetched = x.fetch.done
	return ctx, nil
}

// spoolAnswer starts to read a fetch's answer, and returns it with a body that comes out of a spool.
func (x *Exchange) spoolAnswer(resp *origin.Response) (*origin.Response, error) {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil, origin.ConnectFailed(errors.New("the origin switched protocols unasked"))
	}
	spool := x.out.NewSpool()
	// Reading the body writes the trailers into resp, so the client's side has a copy without them.
	head := *resp.Response
	head.Body = spool
	head.Trailer = nil
	f := x.fetch
	rs := x.replies // The exchange itself may be freed first.
	go func() {
		f.err = readAnswer(f.ctx, resp, spool, rs)
		f.end()
		close(f.done)
		spool.End(f.err)
	}()
	return &origin.Response{Response: &head, Spelling: resp.Spelling}, nil
}

// readAnswer writes the body of resp to spool, and returns why it is incomplete, or nil.
func readAnswer(ctx context.Context, resp *origin.Response, spool io.Writer, rs replies) error {
	defer resp.Body.Close()
	if resp.Body == http.NoBody {
		return nil
	}
	if err := checkFetchLength(resp); err != nil {
		return err
	}
	n, err := io.Copy(spool, io.LimitReader(resp.Body, maxFetchBytes+1))
	if err != nil {
		return cmp.Or(context.Cause(ctx), rs.brokeOff(err))
	}
	if n > maxFetchBytes {
		return errFetchTooLarge
	}
	return nil
}

// checkFetchLength refuses an answer that announces more than a fetch may read.
func checkFetchLength(resp *origin.Response) error {
	if resp.ContentLength > maxFetchBytes {
		return errFetchTooLarge
	}
	return nil
}

// closeAfterFetch writes the close record once both the client's side and the origin's
// have ended. It does not wait, since the client may have its next request ready.
func (x *Exchange) closeAfterFetch() {
	f := x.flow
	f.ReleaseClient()
	outcome := x.outcome
	// A client may hang up on the last byte of a known length, before the spool has ended.
	hasAll := x.w.Header().Get("Content-Length") == strconv.FormatInt(f.Down.Load(), 10)
	owesBody := x.owesBody && !hasAll
	fetched := x.fetch
	closeFlow := func() {
		<-fetched.done
		// The size of a body that nobody was to get, as after a HEAD, is no failure.
		if owesBody || !errors.Is(fetched.err, errFetchTooLarge) {
			outcome.Failure = cmp.Or(fetched.err, outcome.Failure)
		}
		if owesBody {
			outcome.Failure = cmp.Or(outcome.Failure, flow.ClientClosed("the response", nil))
		}
		f.Close(outcome)
	}
	select {
	case <-fetched.done:
		closeFlow()
	default:
		go closeFlow()
	}
}
