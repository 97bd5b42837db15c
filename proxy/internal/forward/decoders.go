package forward

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodings = 3
	// maxZstdWindow is the most that HTTP allows (RFC 9659). Brotli's own limit is twice that.
	maxZstdWindow = 8 << 20
	// maxInnerBytes bounds what one decoder hands to the next. Each can expand its input a
	// thousandfold, so a few bytes could otherwise keep the last busy without any output.
	maxInnerBytes = 32 << 20
)

// A decoder undoes one content encoding.
type decoder struct {
	open           func(*bufio.Reader) (io.Reader, error)
	hasLargeWindow bool
}

var decoders = map[string]decoder{
	"gzip":    {open: openGzip},
	"deflate": {open: openDeflate},
	"br":      {open: openBrotli, hasLargeWindow: true},
	"zstd":    {open: openZstd, hasLargeWindow: true},
}

// canDecode allows one large window, which bounds the memory of a reply.
func canDecode(codings []string) bool {
	largeWindows := 0
	for _, coding := range codings {
		d, isKnown := decoders[coding]
		if !isKnown {
			return false
		}
		if d.hasLargeWindow {
			largeWindows++
		}
	}
	return len(codings) <= maxCodings && largeWindows <= 1
}

// A decodedBody opens its decoders when it is first read.
type decodedBody struct {
	source  io.Reader
	codings []string
	// isOptional says that damage only ends the body, since clients ignore a redirect's.
	isOptional bool

	decoded io.Reader
	err     error
}

func (b *decodedBody) Read(p []byte) (n int, err error) {
	if b.decoded == nil && b.err == nil {
		b.decoded, b.err = openAll(b.source, b.codings)
	}
	if b.err == nil {
		n, b.err = b.decoded.Read(p)
	}
	if b.err == nil {
		return n, nil
	}
	b.decoded = nil
	if !errors.Is(b.err, io.EOF) && !b.isOptional {
		return n, b.err
	}
	if n > 0 {
		return n, nil
	}
	// Browsers ignore what follows the compressed data. The trailers come after it.
	if _, err := io.Copy(io.Discard, b.source); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// openAll returns io.EOF for an empty body, which is empty in any encoding.
func openAll(body io.Reader, codings []string) (io.Reader, error) {
	for i, coding := range slices.Backward(codings) {
		buffered := bufio.NewReader(body)
		_, err := buffered.Peek(1)
		if err != nil {
			return nil, err
		}
		body, err = decoders[coding].open(buffered)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			body = &boundedBody{source: body, left: maxInnerBytes, tooLarge: errInnerTooLarge}
		}
	}
	return body, nil
}

var errInnerTooLarge = errors.New("the answer is too large to have several encodings")

// A boundedBody fails with tooLarge once its source has given more than left bytes.
type boundedBody struct {
	source   io.Reader
	left     int64
	tooLarge error
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, b.tooLarge
	}
	return n, err
}

func openBrotli(source *bufio.Reader) (io.Reader, error) { return brotli.NewReader(source), nil }

// openZstd starts no goroutine, so its decoder need not be closed.
func openZstd(source *bufio.Reader) (io.Reader, error) {
	return zstd.NewReader(source,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
}

// openDeflate also takes data without zlib's wrapper, as browsers and curl do.
func openDeflate(source *bufio.Reader) (io.Reader, error) {
	head, _ := source.Peek(2) // The decoder reports a body that is too short.
	// These are the method and the check of RFC 1950, section 2.2.
	if len(head) == 2 && head[0]&0x8f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(source)
	}
	return flate.NewReader(source), nil
}

func openGzip(source *bufio.Reader) (io.Reader, error) {
	b := &gzipBody{source: source}
	return b, b.startMember()
}

// A gzipBody takes one member at a time. Left to itself, the decoder would keep the end
// of a member until the next one starts, which stalls an event stream.
type gzipBody struct {
	source   *bufio.Reader
	decoder  gzip.Reader
	inMember bool
}

func (b *gzipBody) startMember() error {
	err := b.decoder.Reset(b.source)
	b.decoder.Multistream(false)
	b.inMember = true
	return err
}

func (b *gzipBody) Read(p []byte) (int, error) {
	for {
		if !b.inMember {
			const firstByteOfMember = 0x1f
			next, err := b.source.Peek(1)
			if err != nil {
				return 0, err
			}
			if next[0] != firstByteOfMember {
				return 0, io.EOF
			}
			if err := b.startMember(); err != nil {
				return 0, err
			}
		}
		n, err := b.decoder.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		b.inMember = false
		if n > 0 {
			return n, nil
		}
	}
}
