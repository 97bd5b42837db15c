package forward

import (
	"errors"
	"io"
	"net/http"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

func (x *Exchange) passInterim(status int, header http.Header) {
	if x.fetch != nil {
		return // The origin's side of a fetch must not wait for the client.
	}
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

// passAnswer passes the origin's answer on, each part as soon as it has come.
func (x *Exchange) passAnswer(resp *origin.Response) error {
	cleanReplyHeader(resp.StatusCode, resp.Header)
	announceTrailers(resp.Response)
	hasBody := mayHaveBody(x.r.Method, resp.Response)
	body, err := x.replies.filterResponse(x.out, resp.Response)
	if err == nil && hasBody && x.fetch != nil {
		err = checkFetchLength(resp)
	}
	if err == nil {
		err = x.eviction.enter(answering)
	}
	if err != nil {
		return err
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
	return nil
}

// passBody aborts the response if it cannot be completed, so that the client can tell.
func (x *Exchange) passBody(body io.Reader, sendHeadAlone bool) {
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
func (x *Exchange) abort() {
	x.ended = true
	panic(http.ErrAbortHandler)
}

func (x *Exchange) noteBrokenBody(err error) {
	if !errors.Is(err, errFetchTooLarge) {
		err = x.replies.brokeOff(err)
	}
	cause := x.causeOf(err)
	// A client may stop reading an answer whenever it likes.
	if policy.RefusalIn(cause).Reason != policy.ClientClosed {
		x.outcome.Failure = cause
	}
}

func (x *Exchange) passTrailers(trailer http.Header) {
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
