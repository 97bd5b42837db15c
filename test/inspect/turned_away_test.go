package inspect

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// An ending is what an origin does in place of an answer. If it fails, so does the next read.
type ending func(framer *http2.Framer, stream uint32) error

func resetWith(code http2.ErrCode) ending {
	return func(framer *http2.Framer, stream uint32) error { return framer.WriteRSTStream(stream, code) }
}

// goAwayBefore promises that the stream was not handled.
func goAwayBefore(code http2.ErrCode) ending {
	return func(framer *http2.Framer, stream uint32) error {
		return framer.WriteGoAway(max(stream, 2)-2, code, nil)
	}
}

func goAwayAndFail(framer *http2.Framer, stream uint32) error {
	_ = framer.WriteGoAway(stream, http2.ErrCodeNo, nil)
	return framer.WriteRSTStream(stream, http2.ErrCodeInternal)
}

func refuseAnotherAndFail(framer *http2.Framer, stream uint32) error {
	_ = framer.WriteRSTStream(stream-2, http2.ErrCodeRefusedStream)
	return framer.WriteRSTStream(stream, http2.ErrCodeInternal)
}

// endOneRequest echoes each request's body, except that the one numbered nth gets end.
func endOneRequest(requests *atomic.Int32, nth int32, end ending) func(net.Conn) {
	var status bytes.Buffer
	_ = hpack.NewEncoder(&status).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	return func(conn net.Conn) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		var body []byte
		for {
			frame, err := framer.ReadFrame()
			if err != nil {
				return
			}
			data, isData := frame.(*http2.DataFrame)
			if !isData {
				continue
			}
			body = append(body, data.Data()...)
			if !data.StreamEnded() {
				continue
			}
			if requests.Add(1) == nth {
				_ = end(framer, data.StreamID)
			} else {
				_ = framer.WriteHeaders(http2.HeadersFrameParam{
					StreamID: data.StreamID, BlockFragment: status.Bytes(), EndHeaders: true,
				})
				_ = framer.WriteData(data.StreamID, true, body)
			}
			body = nil
		}
	}
}

func TestPostIsSentAgainOnlyIfTheOriginDidNotHandleIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nth       int32
		end       ending
		sentAgain bool
	}{
		"refused":                    {2, resetWith(http2.ErrCodeRefusedStream), true},
		"after the last":             {2, goAwayBefore(http2.ErrCodeNo), true},
		"first, after the last":      {1, goAwayBefore(http2.ErrCodeNo), true},
		"after the last of an error": {2, goAwayBefore(http2.ErrCodeInternal), true},
		"first, with an error":       {1, goAwayBefore(http2.ErrCodeInternal), false},
		"reset":                      {2, resetWith(http2.ErrCodeInternal), false},
		"the last":                   {2, goAwayAndFail, false},
		"beside a refused one":       {2, refuseAnotherAndFail, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			s := literalSite(t, rig.HTTP2, endOneRequest(&requests, c.nth, c.end))
			client := openSession(t, serve(t, s, allow(s, inspected)), rig.HTTP2)
			var got rig.Reply
			for range c.nth {
				got = client.ask(t, request{method: "POST", body: "an order"})
			}
			if c.sentAgain {
				assert.Equal(t, "the answer", got.Body, "an order")
				assert.Equal(t, "requests", requests.Load(), c.nth+1)
			} else {
				assert.Equal(t, "status", got.Code, http.StatusBadGateway)
				assert.Equal(t, "requests", requests.Load(), c.nth)
			}
		})
	}
}
