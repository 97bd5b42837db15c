package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
)

// A Filter sees a request after the policy has admitted it, and before it is
// logged or sent. An error refuses the request, and should hold a *policy.Refusal
// or come from reading the body. It is called concurrently.
type Filter interface {
	Filter(*Outgoing) (Reply, error)
}

// An Outgoing is what the origin is about to get. A filter may change it, but has no
// way to change where it goes. The flow's target is what was judged and is logged.
type Outgoing struct {
	origin.Request
	Flow    *flow.Flow
	Context context.Context // ends with the exchange

	// Fetch, if a filter sets it, makes the request a fetch: the origin then sees
	// nothing of what the client does. The answer waits for the client in this memory.
	Fetch *budget.Budget
	// RedirectTo, if a filter sets it, is a URL to which the proxy sends the client.
	// No later filter and no origin then sees the request.
	RedirectTo string
	// SecretURI, if a filter sets it, replaces URI once all the filters have passed the
	// request. None of them can then quote a secret from it.
	SecretURI string

	fetched  <-chan struct{} // closed once a fetch has all that its origin sends
	decoding decoding        // set if a filter reads the answer's body
}

// A Reply says what a filter does with the origin's answer. Either field may be nil.
type Reply struct {
	// Header may change each head before the client gets it: those with a 1xx status,
	// the final one, and the trailers, for which status is 0.
	Header func(status int, header http.Header)
	// Body is given the decoded body, and returns one of the same length for the client.
	Body func(io.Reader) io.Reader
	// OnlyReads says that Body hides nothing, so a body that cannot be decoded may pass.
	OnlyReads bool
}

// replies are those of all the filters of one request. The filter that saw the
// request last sees the answer first.
type replies []Reply

// applyFilters passes out through each filter in turn.
func applyFilters(filters []Filter, out *Outgoing) (replies, error) {
	accepted := slices.Clone(out.Header["Accept-Encoding"])
	var all replies
	for _, filter := range filters {
		reply, err := filter.Filter(out)
		if err != nil {
			return nil, err
		}
		if out.RedirectTo != "" {
			return nil, nil
		}
		if reply.Header != nil || reply.Body != nil {
			all = slices.Insert(all, 0, reply)
		}
	}
	out.URI = cmp.Or(out.SecretURI, out.URI)
	if all.readBody() {
		masked := slices.ContainsFunc(all, func(r Reply) bool { return r.Body != nil && !r.OnlyReads })
		out.decoding = newDecoding(accepted, out, masked)
	}
	return all, nil
}

func (rs replies) readBody() bool {
	return slices.ContainsFunc(rs, func(r Reply) bool { return r.Body != nil })
}

func (rs replies) filterHeader(status int, header http.Header) {
	for _, r := range rs {
		if r.Header != nil {
			r.Header(status, header)
		}
	}
}

// filterResponse shows the filters the final head, and returns the body for the client.
// It goes by the method that the origin got, so that a fetch's is the same for a HEAD.
func (rs replies) filterResponse(out *Outgoing, resp *http.Response) (io.Reader, error) {
	if !rs.readBody() {
		rs.filterHeader(resp.StatusCode, resp.Header)
		return resp.Body, nil
	}
	hasBody := mayHaveBody(out.Method, resp)
	codings := codingsOf(resp.Header)
	body, err := out.decoding.decode(resp, codings, hasBody)
	if err != nil {
		return nil, err
	}
	rs.filterHeader(resp.StatusCode, resp.Header)
	if !hasBody {
		return body, nil
	}
	if out.Fetch != nil {
		body = newFetchedBody(out, body, codings)
	}
	for _, r := range rs {
		if r.Body != nil {
			body = r.Body(body)
		}
	}
	return body, nil
}

// originFailed returns the refusal for an origin that gave no answer.
func (rs replies) originFailed(err error) error {
	if _, explained := errors.AsType[*policy.Refusal](err); explained {
		return err
	}
	return origin.ConnectFailed(rs.describe(err))
}

// brokeOff returns the refusal for an answer whose body failed with err.
func (rs replies) brokeOff(err error) error {
	return origin.ConnectFailed(fmt.Errorf("the origin's answer broke off: %w", rs.describe(err)))
}

// describe returns the text of an error from an origin's answer. The text may quote
// that answer, so if the filters must see all of it, only harmless errors keep theirs.
func (rs replies) describe(err error) error {
	_, fromSocket := errors.AsType[*net.OpError](err)
	harmless := fromSocket || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if len(rs) == 0 || harmless {
		return err
	}
	return errors.New("the origin reset the request, or its answer is malformed")
}
