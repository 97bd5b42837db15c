package forward

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/fetchgate/fetchgate/internal/flow"
	"github.com/fetchgate/fetchgate/internal/upstream"
)

// A Filter sees a request after the policy has admitted it, and before it is
// logged or sent. An error refuses the request, and should hold a *policy.Refusal
// or come from reading the body. It is called concurrently.
type Filter interface {
	Filter(*Request) (Reply, error)
}

// A Request is what the origin is about to get. A filter may change it, but has no
// way to change where it goes. The flow's target is what was judged and is logged.
type Request struct {
	upstream.Request
	Flow    *flow.Flow
	Context context.Context // ends with the exchange
}

// A Reply says what a filter does with the origin's answer. Either field may be nil.
type Reply struct {
	// Header may change each head before the client gets it: those with a 1xx status,
	// the final one, and the trailers, for which status is 0.
	Header func(status int, header http.Header)
	// Body is given the decoded body, and returns one of the same length for the client.
	Body func(io.Reader) io.Reader
}

// replies are those of all the filters of one request. The filter that saw the
// request last sees the answer first.
type replies []Reply

// applyFilters passes out through each filter in turn.
func applyFilters(filters []Filter, out *Request) (replies, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	var all replies
	for _, filter := range filters {
		reply, err := filter.Filter(out)
		if err != nil {
			return nil, err
		}
		if reply.Header != nil || reply.Body != nil {
			all = slices.Insert(all, 0, reply)
		}
	}
	if all.readBody() {
		askForReadableEncoding(out.Header)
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
func (rs replies) filterResponse(resp *http.Response, hasBody bool) (io.Reader, error) {
	if !hasBody || !rs.readBody() {
		rs.filterHeader(resp.StatusCode, resp.Header)
		return resp.Body, nil
	}
	body, err := decode(resp)
	if err != nil {
		return nil, err
	}
	rs.filterHeader(resp.StatusCode, resp.Header)
	for _, r := range rs {
		if r.Body != nil {
			body = r.Body(body)
		}
	}
	return body, nil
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
