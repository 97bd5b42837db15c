package forward

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/fetchgate/fetchgate/internal/upstream"
)

// askForReadableEncoding keeps the origin from choosing one that the proxy cannot decode.
func askForReadableEncoding(header http.Header) {
	if strings.Contains(strings.ToLower(header.Get("Accept-Encoding")), "gzip") {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
}

var errUnreadable = upstream.ConnectFailed(
	errors.New("the origin's answer is in an encoding that the proxy cannot read"))

// decode returns the body of resp without its encoding, and makes the head say so.
func decode(resp *http.Response) (io.Reader, error) {
	switch strings.ToLower(strings.Join(resp.Header["Content-Encoding"], ",")) {
	case "", "identity":
		return resp.Body, nil
	case "gzip", "x-gzip":
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		return &gzipBody{source: bufio.NewReader(resp.Body)}, nil
	}
	return nil, errUnreadable
}

// A gzipBody waits until it is read, so that the reply's head is not held up by its body.
type gzipBody struct {
	source   *bufio.Reader
	decoder  gzip.Reader
	inMember bool
}

// Read takes one gzip member at a time. Left to itself, the decoder would keep the end
// of a member until the next one starts, which stalls an event stream.
func (b *gzipBody) Read(p []byte) (int, error) {
	if !b.inMember {
		if err := b.decoder.Reset(b.source); err != nil {
			return 0, err
		}
		b.decoder.Multistream(false)
		b.inMember = true
	}
	n, err := b.decoder.Read(p)
	if errors.Is(err, io.EOF) {
		b.inMember = false
		return n, nil
	}
	return n, err
}
