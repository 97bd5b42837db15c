package httpconn

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

var writers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

// ownHeaders are written from the response's framing, so that they cannot disagree with it.
var ownHeaders = map[string]bool{"Connection": true, "Content-Length": true, "Transfer-Encoding": true}

// A response is the [http.ResponseWriter] of an HTTP/1 request. Trailers are the keys
// that start with [http.TrailerPrefix].
type response struct {
	conn    *Conn
	request *http.Request
	body    *requestBody
	cancel  context.CancelFunc // ends the request's context
	header  http.Header
	phrase  string // replaces the usual reason phrase

	// mu orders the heads, since reading the request's body can send one.
	mu             sync.Mutex
	out            *bufio.Writer // nil until the first head
	awaitsContinue bool          // The client is waiting for "100 Continue".
	headIsWritten  bool

	// These fields are set with the final head.
	content io.Writer      // nil if the response can have no body
	chunks  io.WriteCloser // nil unless the body is chunked
	left    int64          // of the declared length, or negative if there is none
	closes  bool           // The connection ends with this response.

	takenOver bool
}

func newResponse(c *Conn, r *http.Request, cancel context.CancelFunc) *response {
	w := &response{conn: c, request: r, cancel: cancel, header: http.Header{}}
	w.awaitsContinue = r.ContentLength != 0 && r.ProtoAtLeast(1, 1) && expectsContinue(r)
	w.body = &requestBody{response: w, source: r.Body, left: r.ContentLength}
	w.body.ended.Store(r.ContentLength == 0)
	return w
}

// SetReasonPhrase gives an HTTP/1 response its own phrase, which is all that most clients
// show of a refused CONNECT. HTTP/2 has no such phrase.
func SetReasonPhrase(w http.ResponseWriter, phrase string) {
	if http1, ok := w.(*response); ok {
		http1.phrase = phrase
	}
}

func (w *response) Header() http.Header { return w.header }

// sendContinue sends "100 Continue", if the client is still waiting for it.
func (w *response) sendContinue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.awaitsContinue {
		w.writeInterim(http.StatusContinue, nil)
	}
}

func (w *response) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.headIsWritten:
	case status < http.StatusOK:
		w.writeInterim(status, w.header)
	default:
		w.writeFinal(status)
	}
}

// startHead writes a head up to its framing. The buffer keeps its first error for Flush.
func (w *response) startHead(status int, phrase string, header http.Header) {
	if w.out == nil {
		w.out = writers.Get().(*bufio.Writer)
		w.out.Reset(w.conn.Conn)
	}
	version := "HTTP/1.1 "
	if !w.request.ProtoAtLeast(1, 1) {
		version = "HTTP/1.0 "
	}
	phrase = cmp.Or(phrase, http.StatusText(status))
	_, _ = w.out.WriteString(version + strconv.Itoa(status) + " " + phrase + "\r\n")
	_ = header.WriteSubset(w.out, ownHeaders)
}

func (w *response) writeField(name, value string) {
	_, _ = w.out.WriteString(name + ": " + value + "\r\n")
}

func (w *response) writeInterim(status int, header http.Header) {
	if status == http.StatusContinue {
		w.awaitsContinue = false
	}
	w.startHead(status, "", header)
	_, _ = w.out.WriteString("\r\n")
	_ = w.out.Flush()
}

func (w *response) writeFinal(status int) {
	w.headIsWritten = true
	w.awaitsContinue = false
	r := w.request
	// The rest of an unread body must not be taken for the next request.
	w.closes = r.Close || !w.body.ended.Load() || w.conn.server.draining.Load() ||
		httpguts.HeaderValuesContainsToken(w.header["Connection"], "close")

	w.startHead(status, w.phrase, w.header)
	if _, chosen := w.header["Date"]; !chosen {
		w.writeField("Date", time.Now().UTC().Format(http.TimeFormat))
	}
	w.writeFraming(status)
	if w.closes {
		w.writeField("Connection", "close")
	} else if !r.ProtoAtLeast(1, 1) {
		w.writeField("Connection", "keep-alive")
	}
	_, _ = w.out.WriteString("\r\n")
}

// writeFraming chooses how the client is to find the body's end, and tells it.
func (w *response) writeFraming(status int) {
	w.left = -1
	if status == http.StatusNoContent {
		return
	}
	length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	isDeclared := err == nil && length >= 0
	if isDeclared {
		w.writeField("Content-Length", strconv.FormatInt(length, 10))
	}
	switch {
	case w.request.Method == http.MethodHead, status == http.StatusNotModified:
	case isDeclared:
		w.content = w.out
		w.left = length
	case w.request.ProtoAtLeast(1, 1):
		w.writeField("Transfer-Encoding", "chunked")
		w.chunks = httputil.NewChunkedWriter(w.out)
		w.content = w.chunks
	default:
		w.content = w.out
		w.closes = true
	}
}

// Write drops the body of a response that can have none, such as one to a HEAD.
func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.content == nil {
		return len(p), nil
	}
	if w.left >= 0 && int64(len(p)) > w.left {
		return 0, http.ErrContentLength
	}
	n, err := w.content.Write(p)
	w.left -= int64(n)
	if err != nil {
		w.cancel()
	}
	return n, err
}

// FlushError is for [http.ResponseController], as are the deadlines.
func (w *response) FlushError() error {
	w.WriteHeader(http.StatusOK)
	err := w.out.Flush()
	if err != nil {
		w.cancel()
	}
	return err
}

func (w *response) SetReadDeadline(t time.Time) error  { return w.conn.SetReadDeadline(t) }
func (w *response) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }

// finish ends the response. One that is not complete is left so, for the client to notice.
func (w *response) finish(complete bool) {
	// Inside a tunnel, the idle timeout covers a client that is slow to take the last bytes.
	if w.conn.listener != nil || !w.body.ended.Load() {
		_ = w.SetWriteDeadline(time.Now().Add(w.conn.server.timeout))
	}
	if complete {
		w.WriteHeader(http.StatusOK)
		w.endChunks()
	}
	failed := w.out != nil && w.out.Flush() != nil
	if !complete || failed || w.left > 0 {
		w.closes = true
	}
	w.releaseBuffer()
}

func (w *response) endChunks() {
	if w.chunks == nil {
		return
	}
	_ = w.chunks.Close()
	trailer := http.Header{}
	for key, values := range w.header {
		if name, isTrailer := strings.CutPrefix(key, http.TrailerPrefix); isTrailer {
			trailer[name] = values
		}
	}
	_ = trailer.Write(w.out)
	_, _ = w.out.WriteString("\r\n")
}

func (w *response) releaseBuffer() {
	if w.out != nil {
		w.out.Reset(nil)
		writers.Put(w.out)
		w.out = nil
	}
}

// TakeOver gives the handler of an HTTP/1 request its connection, which it must then
// close. It returns the bytes that had already arrived behind the request's head.
func TakeOver(w http.ResponseWriter) []byte { return w.(*response).takeOver() }

func (w *response) takeOver() []byte {
	w.takenOver = true
	w.releaseBuffer()
	c := w.conn
	if c.nextByte != nil {
		// Setting a deadline fails only on a closed connection, and then so does the read.
		_ = c.SetReadDeadline(longAgo)
		c.awaitWatch()
		_ = c.SetReadDeadline(time.Time{})
	}
	early := c.takeReceived("")
	c.reader.Reset(nil)
	readers.Put(c.reader)
	c.reader = nil
	return early
}

// Hijack implements [http.Hijacker]. It fails while the request's body may still be read.
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.body.ended.Load() {
		return nil, nil, ErrMalformedBody
	}
	in := io.MultiReader(bytes.NewReader(w.takeOver()), w.conn)
	return w.conn, bufio.NewReadWriter(bufio.NewReader(in), bufio.NewWriter(w.conn)), nil
}
