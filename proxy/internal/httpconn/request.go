package httpconn

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxKeptLineBytes bounds the target that is reported of a request that cannot be read.
const maxKeptLineBytes = 1024

var (
	errHeadTooLarge = errors.New("the head is too large")
	errMalformed    = errors.New("the head is malformed")
)

// A source is what a connection's buffer reads from.
type source struct {
	io.Reader
	putBack []byte // comes before the client's next bytes
	room    int64  // how many more of those may be read
	err     error  // from the last read
}

func (s *source) Read(p []byte) (n int, err error) {
	if len(s.putBack) > 0 {
		n = copy(p, s.putBack)
		s.putBack = s.putBack[n:]
		if len(s.putBack) == 0 {
			s.putBack = nil // An empty slice would keep the bytes in memory.
		}
		return n, nil
	}
	if s.room <= 0 {
		s.err = errHeadTooLarge
		return 0, s.err
	}
	n, s.err = s.Reader.Read(p[:min(int64(len(p)), s.room)])
	s.room -= int64(n)
	return n, s.err
}

// takeReceived returns start, followed by all that has arrived and not been read.
func (c *Conn) takeReceived(start string) []byte {
	buffered, _ := c.reader.Peek(c.reader.Buffered()) // These bytes are there, so it cannot fail.
	received := slices.Concat([]byte(start), buffered, c.source.putBack)
	c.source.putBack = nil
	c.reader.Reset(&c.source)
	return received
}

// readRequest returns the next request, or why it could not be read. It returns
// neither if the client has left without beginning one.
func (c *Conn) readRequest() (*http.Request, *Unread) {
	_ = c.SetReadDeadline(time.Now().Add(c.server.timeout)) // If it is closed, the read fails too.
	c.source.err = nil
	c.source.room = int64(maxHeadBytes - c.reader.Buffered() - len(c.source.putBack))
	line, err := readFirstLine(c.reader)
	if err != nil {
		return nil, describeUnread(line, c.source.err)
	}
	r, err := c.parseHead(line)
	if err != nil {
		return nil, describeUnread(line, c.source.err)
	}
	c.source.room = math.MaxInt64
	return r, nil
}

// readFirstLine skips empty lines, which some clients send after a body.
func readFirstLine(reader *bufio.Reader) (string, error) {
	for {
		line, err := reader.ReadBytes('\n')
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > 0 || err != nil {
			return string(line), err
		}
	}
}

// parseHead has net/http read the request that starts with line.
func (c *Conn) parseHead(line string) (*http.Request, error) {
	method, rest, _ := strings.Cut(line, " ")
	target, version, _ := strings.Cut(rest, " ")
	if target == "" || strings.ContainsFunc(target, isControl) {
		return nil, errMalformed
	}
	// The policy is the one judge of a target, so net/http is shown another.
	c.source.putBack = c.takeReceived(method + " / " + version + "\r\n")
	r, err := http.ReadRequest(c.reader)
	if err != nil {
		return nil, err
	}
	if !isWellFormed(r) {
		return nil, errMalformed
	}
	r.RequestURI = target
	return r, nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// isWellFormed makes the checks that RFC 9112 asks of a server, beyond parsing.
func isWellFormed(r *http.Request) bool {
	needsHost := r.ProtoAtLeast(1, 1) && r.Method != http.MethodConnect
	if r.ProtoMajor != 1 || needsHost && r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return false
	}
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return r.Header.Get("Expect") == "" || expectsContinue(r)
}

func expectsContinue(r *http.Request) bool {
	return httpguts.HeaderValuesContainsToken(r.Header["Expect"], "100-continue")
}

// describeUnread explains a request that starts with line, and returns nil if there was none.
func describeUnread(line string, readErr error) *Unread {
	method, rest, _ := strings.Cut(line, " ")
	unread := &Unread{Method: method, ReadErr: readErr}
	// A line that lacks the version may be a header, which can hold a credential.
	if end := strings.LastIndex(rest, " HTTP/"); end >= 0 && len(line) <= maxKeptLineBytes {
		unread.Target = rest[:end]
	}
	_, failedTLS := errors.AsType[handshakeError](readErr)
	switch {
	case failedTLS:
		unread.Fault = FailedHandshake
	case errors.Is(readErr, errHeadTooLarge):
		unread.Fault = HeadTooLarge
		unread.ReadErr = nil
	case readErr == nil:
		unread.Fault = MalformedHTTP1
	case line == "":
		return nil
	default:
		unread.Fault = Incomplete
	}
	return unread
}

// A requestBody sends "100 Continue" to a client that waits for it, and notices its own end.
// It may be read from another goroutine than the handler's, until the handler returns.
type requestBody struct {
	response *response
	source   io.Reader
	left     int64 // negative if the length is not known
	ended    atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.ended.Load() {
		return 0, io.EOF
	}
	w := b.response
	w.sendContinue()
	n, err := b.source.Read(p)
	b.left -= int64(n)
	switch {
	case errors.Is(err, io.EOF), err == nil && b.left == 0:
		w.conn.watchForHangUp(w.cancel)
		b.ended.Store(true)
		return n, io.EOF
	case err == nil:
		return n, nil
	case w.conn.source.err == nil:
		return n, ErrMalformedBody
	}
	w.cancel()
	return n, err
}

// Close does nothing. A connection closes if its request's body was not read to its end.
func (b *requestBody) Close() error { return nil }
