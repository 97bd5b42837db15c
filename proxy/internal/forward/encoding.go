package forward

import (
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchgate/fetchgate/policy"
)

// A decoding decides what becomes of the content encoding of a reply that a filter reads.
type decoding struct {
	accepted  []string // the client's own Accept-Encoding
	isArchive bool     // The URL names a compressed file.
	isFetch   bool     // The origin got the proxy's Accept-Encoding, and not the client's.
	masked    bool     // A filter must see every byte that the client can decode.
}

// newDecoding keeps the origin from choosing an encoding that needs much memory, or one
// that cannot be told from a file's own. The filters must have changed out already.
func newDecoding(accepted []string, out *Outgoing, masked bool) decoding {
	name, _, _ := strings.Cut(out.URI, "?")
	isArchive := slices.Contains(archiveExtensions, strings.ToLower(path.Ext(name)))
	if accepts(out.Header["Accept-Encoding"], "gzip") && !isArchive {
		out.Header.Set("Accept-Encoding", "gzip")
	} else {
		out.Header.Set("Accept-Encoding", "identity")
	}
	return decoding{accepted: accepted, isArchive: isArchive, isFetch: out.Fetch != nil, masked: masked}
}

var (
	errUnreadable = encodingRefusal("its answer is in an encoding that the proxy cannot read",
		"A retry will not help")
	errUnasked = encodingRefusal("it sent a compressed body that was not asked for",
		"The proxy must unpack that to mask secrets. To keep the file's bytes and checksum, store it "+
			"without Content-Encoding. To get it unpacked, send Accept-Encoding (curl --compressed)")
)

// encodingRefusal says that the host has had the request, since that may have been a write.
func encodingRefusal(cause, advice string) error {
	return &policy.Refusal{
		Reason: policy.ConnectFailed,
		Detail: "the origin answered, but " + cause,
		Response: policy.Response{
			Note:   cause,
			Advice: "The host answered, but " + cause + ". " + advice,
		},
	}
}

// decode returns the body for the filters and the client, and makes the head describe it.
// It reads nothing, so that the head is not held up by the body.
func (d decoding) decode(resp *http.Response, codings []string, hasBody bool) (io.Reader, error) {
	if len(codings) == 0 {
		resp.Header.Del("Content-Encoding")
		return resp.Body, nil
	}
	if err := d.check(resp, codings); err != nil {
		if d.masked && hasBody {
			return nil, err
		}
		return resp.Body, nil
	}
	for _, name := range encodedBodyHeaders {
		resp.Header.Del(name)
	}
	if !hasBody {
		return resp.Body, nil
	}
	body := &decodedBody{source: resp.Body, codings: codings, isOptional: isRedirect(resp)}
	if d.masked && !slices.Contains(streamTypes, mediaTypeOf(resp.Header)) {
		// A client must not see where the blocks of a compressed body ended. That would show
		// how well its guess at a secret compresses beside the value.
		return fullReader{body}, nil
	}
	return body, nil
}

// encodedBodyHeaders describe the encoded bytes, and so are false of a decoded body.
var encodedBodyHeaders = []string{
	"Content-Encoding", "Content-Length", "Content-Digest", "Content-Md5", "Digest", "Repr-Digest",
}

// check returns why a reply must not be decoded, or nil.
func (d decoding) check(resp *http.Response, codings []string) error {
	if !canDecode(codings) {
		return errUnreadable
	}
	if !d.mayBeStoredFile(resp) {
		return nil
	}
	// A client keeps the bytes of an encoding that it has not asked for, and may check them.
	isUnasked := func(coding string) bool { return !accepts(d.accepted, coding) }
	if !d.masked || slices.ContainsFunc(codings, isUnasked) {
		return errUnasked
	}
	return nil
}

var (
	archiveExtensions = []string{".gz", ".tgz", ".svgz", ".zst"}
	gzipTypes         = []string{"application/gzip", "application/x-gzip"}
	opaqueTypes       = []string{"application/octet-stream", "binary/octet-stream", "application/x-tar"}
)

// mayBeStoredFile tells a file that is kept compressed from a reply that was compressed
// only to be sent.
func (d decoding) mayBeStoredFile(resp *http.Response) bool {
	mediaType := mediaTypeOf(resp.Header)
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices || mediaType == "text/event-stream":
		return false
	case d.isArchive:
		return true
	case !d.isFetch:
		// Some APIs compress every reply. A store would say when its file was changed.
		isText := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json")
		return !isText || resp.Header.Get("Last-Modified") != ""
	case strings.Contains(strings.ToLower(strings.Join(resp.Header["Vary"], ",")), "accept-encoding"):
		return false // The origin compressed it because the proxy asked.
	}
	// An origin that compresses as it sends does not know the length.
	return slices.Contains(gzipTypes, mediaType) ||
		slices.Contains(opaqueTypes, mediaType) && resp.ContentLength >= 0
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.Header.Get("Location") != ""
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// noCodings are what origins send as the encoding of a body that has none.
var noCodings = []string{"", "identity", "none", "binary", "7bit", "8bit", "aws-chunked"}

// codingsOf returns a reply's encodings in the order in which they were applied.
func codingsOf(header http.Header) []string {
	var codings []string
	for item := range strings.SplitSeq(strings.Join(header["Content-Encoding"], ","), ",") {
		name := codingName(item)
		_, err := htmlindex.Get(name)
		isCharacterSet := err == nil
		if !isCharacterSet && !slices.Contains(noCodings, name) {
			codings = append(codings, name)
		}
	}
	return codings
}

func codingName(text string) string {
	name := strings.ToLower(strings.TrimSpace(text))
	if name == "x-gzip" {
		return "gzip"
	}
	return name
}

// accepts reports whether the values of an Accept-Encoding header name a coding. A client
// that sends none, or only "*", does not say that it will decode anything.
func accepts(values []string, coding string) bool {
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		name, parameter, _ := strings.Cut(item, ";")
		if codingName(name) == coding {
			_, weight, _ := strings.Cut(parameter, "=")
			quality, err := strconv.ParseFloat(strings.TrimSpace(weight), 64)
			return err != nil || quality > 0
		}
	}
	return false
}

// streamTypes are sent an event at a time, so their pieces end where their events do.
var streamTypes = []string{"text/event-stream", "application/x-ndjson", "application/jsonl"}

// A fullReader fills each buffer. Unlike [io.ReadFull], it tells an end from a break.
type fullReader struct{ source io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.source.Read(p[n:])
		n += more
	}
	return n, err
}
