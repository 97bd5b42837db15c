package httpconn

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A tally is a streamWatcher that counts.
type tally struct{ requests int }

func (t *tally) started(uint32, http2Request) { t.requests++ }
func (t *tally) reset(uint32)                 {}

// readInPieces returns what net/http would read, and the number of requests reported.
func readInPieces(frames []byte, size int) ([]byte, int) {
	var pieces []io.Reader
	for piece := range slices.Chunk(append([]byte(http2.ClientPreface), frames...), size) {
		pieces = append(pieces, bytes.NewReader(piece))
	}
	var watcher tally
	passed, _ := io.ReadAll(newHTTP2Reader(io.MultiReader(pieces...), &watcher))
	return passed, watcher.requests
}

// get is the encoded head of GET https://…/, from HPACK's static table.
var get = []byte{0x82, 0x87, 0x84}

// threeRequests has trailers, a body that looks like a frame, and ids out of order.
func threeRequests(t testing.TB) []byte {
	var b bytes.Buffer
	w := http2.NewFramer(&b, nil)
	headers := func(id uint32, block []byte, ends bool) {
		assert.Must(t, w.WriteHeaders(http2.HeadersFrameParam{
			StreamID: id, BlockFragment: block, EndStream: ends, EndHeaders: true,
		}))
	}
	headers(99, get, true)
	lookalike := bytes.Clone(b.Bytes())
	headers(1, get, false)
	assert.Must(t, w.WriteData(1, false, lookalike))
	headers(3, get, true)
	headers(1, nil, true)
	return b.Bytes()
}

func TestReaderCountsRequests(t *testing.T) {
	for _, size := range []int{1, 5, 9, 1000} {
		_, requests := readInPieces(threeRequests(t), size)
		assert.Equal(t, "requests", requests, 3)
	}
}

// Whatever a client sends, net/http sees no request that was not reported.
func FuzzHTTP2Reader(f *testing.F) {
	f.Add(threeRequests(f), uint8(3))
	f.Fuzz(func(t *testing.T, frames []byte, size uint8) {
		passed, reported := readInPieces(frames, int(size)+1)
		passedWhole, reportedWhole := readInPieces(frames, 1<<30)
		if !bytes.Equal(passed, passedWhole) || reported != reportedWhole {
			t.Fatal("the result depends on how the bytes are split")
		}

		framer := http2.NewFramer(nil, bytes.NewReader(passed[len(http2.ClientPreface):]))
		framer.ReadMetaHeaders = hpack.NewDecoder(hpackTableBytes, nil)
		for requests := 0; ; {
			frame, err := framer.ReadFrame()
			if _, goesOn := errors.AsType[http2.StreamError](err); err != nil && !goesOn {
				return
			}
			head, isHead := frame.(*http2.MetaHeadersFrame)
			if !isHead || len(head.PseudoFields()) == 0 {
				continue
			}
			requests++
			if requests > reported || head.Fields[len(head.Fields)-1].Name != streamHeader {
				t.Fatalf("request %d passed with %d reported: %v", requests, reported, head.Fields)
			}
		}
	})
}

// targets is a TunnelHandler that passes on the target of each request that it gets.
type targets chan string

func (h targets) ServeHTTP(_ http.ResponseWriter, r *http.Request) { h <- r.RequestURI }
func (h targets) Flooded()                                         {}

func (h targets) ServeUnread(Unread) []byte {
	h <- "unread"
	return nil
}

// net/http accepts an empty TE header, which RFC 9113 calls malformed.
func TestStrayPercentIsRestoredBesideAnEmptyTE(t *testing.T) {
	var block, frames bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range []hpack.HeaderField{
		{Name: ":method", Value: "GET"},
		{Name: ":scheme", Value: "https"},
		{Name: ":path", Value: "/100%"},
		{Name: "te"},
	} {
		assert.Must(t, encoder.WriteField(field))
	}
	frames.WriteString(http2.ClientPreface)
	framer := http2.NewFramer(&frames, nil)
	assert.Must(t, framer.WriteSettings())
	assert.Must(t, framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true,
	}))

	client, socket := net.Pipe()
	defer client.Close()
	go func() { _, _ = io.Copy(io.Discard, client) }()
	handler := make(targets, 1)
	NewServer(patience, log.New(io.Discard, "", 0)).serveHTTP2(socket, handler)
	_, err := frames.WriteTo(client)
	assert.Must(t, err)
	assert.Equal(t, "target", <-handler, "/100%")
}
