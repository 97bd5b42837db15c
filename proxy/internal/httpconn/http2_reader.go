package httpconn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// streamHeader carries a request's stream id through net/http, which would not tell it.
const streamHeader = "fetchgate-stream"

const (
	hpackTableBytes = 4096
	maxFrameBytes   = 1 << 20
	// maxDecodedBytes bounds a head that is decoded only to be refused. A larger one may end
	// the connection, since skipping its frames would spoil the state of the header compression.
	maxDecodedBytes = 1 << 20
	// maxHeadFields is below the count at which net/http would refuse a head unreported.
	maxHeadFields = 400
	// maxMaskedBytes bounds the targets that are masked, since each is kept whole until its
	// handler starts. net/http rejects a longer one that has a stray percent sign.
	maxMaskedBytes = 8 << 10
)

// An http2Request is what is known of a request before net/http has looked at it.
type http2Request struct {
	method    string
	path      string // as it was sent
	malformed bool   // RFC 9113 has the server reject it.
	tooLarge  bool
}

// A streamWatcher is told of the streams that a client starts and resets.
type streamWatcher interface {
	started(id uint32, request http2Request)
	reset(id uint32)
}

// An http2Reader stands between a client and net/http, for two reasons. net/http rejects or
// drops some requests without telling anyone, and each needs a record. It also rejects a path
// with a stray percent sign, which origins take.
//
// The reader decodes each request's head, reports it, and encodes it again with its stream's
// id and with such a path masked. [http2Conn.serve] undoes both changes. Trailers are dropped,
// and frames that carry no fields pass as they are. This is trusted code: the head that it
// encodes is the one that gets judged and forwarded.
type http2Reader struct {
	client  io.Reader
	watcher streamWatcher
	framer  *http2.Framer // reads from client, and writes to ready
	encoder *hpack.Encoder
	block   bytes.Buffer // the encoder's output
	ready   bytes.Buffer // what net/http is to read next
	passing int          // After ready, so many of the client's bytes pass unchanged.

	lastStream uint32
}

func newHTTP2Reader(client io.Reader, watcher streamWatcher) *http2Reader {
	r := &http2Reader{client: client, watcher: watcher, passing: len(http2.ClientPreface)}
	r.framer = http2.NewFramer(&r.ready, client)
	r.framer.ReadMetaHeaders = hpack.NewDecoder(hpackTableBytes, nil)
	r.framer.MaxHeaderListSize = maxDecodedBytes
	r.framer.SetMaxReadFrameSize(maxFrameBytes)
	r.encoder = hpack.NewEncoder(&r.block)
	return r
}

func (r *http2Reader) Read(p []byte) (int, error) {
	if r.ready.Len() == 0 && r.passing == 0 {
		if err := r.nextFrame(); err != nil {
			return 0, err
		}
	}
	if r.ready.Len() > 0 {
		return r.ready.Read(p)
	}
	n, err := r.client.Read(p[:min(len(p), r.passing)])
	r.passing -= n
	return n, err
}

func (r *http2Reader) nextFrame() error {
	header, err := r.framer.ReadFrameHeader()
	if err != nil {
		return err
	}
	if header.Type == http2.FrameHeaders {
		return r.rewriteHeaders(header)
	}
	if header.Type == http2.FrameRSTStream {
		r.watcher.reset(header.StreamID)
	}
	// The framer has consumed the frame's header, so it is written out again.
	raw := binary.BigEndian.AppendUint32(r.ready.AvailableBuffer(), header.Length<<8|uint32(header.Type))
	raw = append(raw, byte(header.Flags))
	r.ready.Write(binary.BigEndian.AppendUint32(raw, header.StreamID))
	r.passing = int(header.Length)
	return nil
}

func (r *http2Reader) rewriteHeaders(header http2.FrameHeader) error {
	id := header.StreamID
	out := http2.HeadersFrameParam{
		StreamID:   id,
		EndStream:  header.Flags.Has(http2.FlagHeadersEndStream),
		EndHeaders: true,
	}
	frame, err := r.framer.ReadFrameForHeader(header)
	_, onlyThisStream := errors.AsType[http2.StreamError](err)
	_, wholeConnection := errors.AsType[http2.ConnectionError](err)
	if wholeConnection {
		r.watcher.started(id, http2Request{malformed: true})
	}
	if err != nil && !onlyThisStream {
		return err
	}

	var fields []hpack.HeaderField
	meta, decoded := frame.(*http2.MetaHeadersFrame)
	if decoded {
		out.Priority = meta.Priority
	}
	switch {
	case !decoded || hasForeignPath(meta):
		r.watcher.started(id, http2Request{malformed: true})
		// net/http resets the stream of a head that has a name in upper case, as RFC 9113 asks.
		fields = []hpack.HeaderField{{Name: "Malformed"}}
	case len(meta.PseudoFields()) == 0 && id <= r.lastStream:
		// These are trailers, which are never forwarded. One field keeps the frame valid.
		fields = []hpack.HeaderField{{Name: "dropped"}}
	case meta.Truncated || sizeOf(meta.Fields) > maxHeadBytes || len(meta.Fields) > maxHeadFields:
		r.watcher.started(id, http2Request{tooLarge: true})
		fields = withStreamID(standInHead(), id)
	default:
		r.watcher.started(id, describe(meta))
		fields = withStreamID(meta.Fields, id)
	}
	r.lastStream = max(r.lastStream, id)

	r.block.Reset()
	for _, field := range fields {
		if err := r.encoder.WriteField(field); err != nil {
			return err
		}
	}
	out.BlockFragment = r.block.Bytes()
	return r.framer.WriteHeaders(out)
}

// hasForeignPath reports whether a request's path has a form that only HTTP/1 allows,
// such as a whole URL. Some versions of net/http would accept it.
func hasForeignPath(frame *http2.MetaHeadersFrame) bool {
	path := frame.PseudoValue("path")
	return path != "" && path != "*" && !strings.HasPrefix(path, "/")
}

func sizeOf(fields []hpack.HeaderField) uint32 {
	size := uint32(0)
	for _, field := range fields {
		size += field.Size()
	}
	return size
}

// standInHead replaces a head that is too large, so that its stream can get an answer.
func standInHead() []hpack.HeaderField {
	return []hpack.HeaderField{
		{Name: ":method", Value: "POST"},
		{Name: ":scheme", Value: "https"},
		{Name: ":path", Value: "/"},
	}
}

// withStreamID adds the streamHeader to fields, and masks a stray percent sign in their path.
func withStreamID(fields []hpack.HeaderField, id uint32) []hpack.HeaderField {
	for i, field := range fields {
		if field.Name == ":path" {
			fields[i].Value = maskStrayPercent(field.Value)
		}
	}
	value := strconv.FormatUint(uint64(id), 10)
	return append(fields, hpack.HeaderField{Name: streamHeader, Value: value, Sensitive: true})
}

var connectionHeaders = []string{
	"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade",
}

// describe keeps a request's method and path, and looks for the faults that RFC 9113 has a
// server reject. A fault refuses nothing: it chooses the record if net/http rejects the request.
func describe(frame *http2.MetaHeadersFrame) http2Request {
	request := http2Request{method: frame.PseudoValue("method"), path: frame.PseudoValue("path")}
	scheme := frame.PseudoValue("scheme")
	request.malformed = request.method == "" ||
		scheme != "https" && scheme != "http" ||
		!strings.HasPrefix(request.path, "/") ||
		strings.Contains(frame.PseudoValue("authority"), "@")
	for _, field := range frame.Fields {
		if slices.Contains(connectionHeaders, field.Name) || field.Name == "te" && field.Value != "trailers" {
			request.malformed = true
		}
	}
	return request
}

// maskStrayPercent returns a target of the same length that net/http can parse, if
// the path has a percent sign that two hex digits do not follow. Origins take those.
func maskStrayPercent(target string) string {
	path, _, _ := strings.Cut(target, "?")
	if !strings.Contains(path, "%") || len(target) > maxMaskedBytes {
		return target
	}
	if _, err := url.PathUnescape(path); err == nil {
		return target
	}
	return strings.ReplaceAll(path, "%", "_") + target[len(path):]
}
