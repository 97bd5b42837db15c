package origin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

var errHeadTooLarge = errors.New("its head is larger than 1 MiB")

// A headRecorder keeps a copy of what is read while a head is being parsed.
type headRecorder struct {
	io.Reader
	limit    int // zero between heads
	recorded []byte
}

func (r *headRecorder) Read(p []byte) (int, error) {
	if r.limit == 0 {
		return r.Reader.Read(p)
	}
	room := r.limit - len(r.recorded)
	if room <= 0 {
		return 0, errHeadTooLarge
	}
	n, err := r.Reader.Read(p[:min(len(p), room)])
	r.recorded = append(r.recorded, p[:n]...)
	return n, err
}

// readHead parses one head of at most limit bytes, and returns its size too.
func (c *http1Conn) readHead(method string, limit int) (*Response, int, error) {
	if limit <= 0 {
		return nil, 0, errHeadTooLarge
	}
	buffered, _ := c.reader.Peek(c.reader.Buffered()) // These bytes are there, so it cannot fail.
	c.source.limit = limit
	c.source.recorded = bytes.Clone(buffered)
	parsed, err := http.ReadResponse(c.reader, &http.Request{Method: method})
	head := c.source.recorded
	c.source.limit = 0
	c.source.recorded = nil
	if err != nil {
		return nil, 0, err
	}
	head = head[:len(head)-c.reader.Buffered()]
	resp := &Response{Response: parsed}
	resp.restoreFrom(string(head))
	return resp, len(head), nil
}

// restoreFrom takes from the raw head what net/http has dropped: the spelling of
// names, and a Connection header that says "close" beside other things.
func (r *Response) restoreFrom(head string) {
	_, fields, _ := strings.Cut(head, "\n")
	lostConnection := r.Close && r.Header["Connection"] == nil
	for line := range strings.Lines(fields) {
		name, value, isField := strings.Cut(line, ":")
		if !isField {
			continue
		}
		canonical := http.CanonicalHeaderKey(name)
		if canonical == "Connection" && lostConnection {
			r.Header.Add(canonical, strings.TrimSpace(value))
		}
		if canonical != name {
			if r.Spelling == nil {
				r.Spelling = map[string]string{}
			}
			r.Spelling[canonical] = name
		}
	}
}

// idleLifeAfter returns how long a connection may be kept after resp. It stays
// clear of the timeout that the origin announces, so that no request meets its close.
func idleLifeAfter(resp *http.Response) time.Duration {
	if resp.Close {
		return 0
	}
	// A 204 has no body, but one that announces a body may still send it.
	length := resp.Header.Get("Content-Length")
	announcesBody := length != "" && length != "0" || len(resp.TransferEncoding) > 0
	if resp.StatusCode == http.StatusNoContent && announcesBody {
		return 0
	}
	for parameter := range strings.SplitSeq(resp.Header.Get("Keep-Alive"), ",") {
		text, isTimeout := strings.CutPrefix(strings.TrimSpace(parameter), "timeout=")
		if !isTimeout {
			continue
		}
		if seconds, err := strconv.ParseUint(text, 10, 16); err == nil {
			announced := time.Duration(seconds) * time.Second
			return min(max(announced-time.Second, announced/2), idleConnLife)
		}
	}
	return idleConnLife
}
