package origin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// A sender writes one HTTP/1.1 request. The body goes from its own goroutine, since
// an origin may answer before it has read all of it.
type sender struct {
	conn       *http1Conn
	call       *Call
	body       io.Reader
	bodyWanted chan bool  // It is nil unless the body waits for "100 Continue".
	done       chan error // nil if there is no body
}

// start writes the head, and sets the body going.
func (s *sender) start() error {
	head, err := s.head()
	if err != nil {
		return err
	}
	if _, err := s.conn.secure.Write(head); err != nil {
		return err
	}
	if s.call.Body == nil {
		return nil
	}
	s.body = s.call.Body
	if s.call.replay != nil {
		s.body = s.call.replay.newReader() // An attempt over HTTP/2 has come first.
	}
	if httpguts.HeaderValuesContainsToken(s.call.Header["Expect"], "100-continue") {
		s.bodyWanted = make(chan bool, 1)
	}
	s.done = make(chan error, 1)
	go func() { s.done <- s.sendBody() }()
	return nil
}

// ownHeaders are written from the request's other fields, so that they cannot disagree.
var ownHeaders = map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true}

func (s *sender) head() ([]byte, error) {
	r := s.call.Request
	if strings.ContainsAny(r.URI, " \t\r\n\x00") {
		return nil, errors.New("the request's target has white space")
	}
	head := bytes.NewBuffer(make([]byte, 0, 512))
	head.WriteString(r.Method + " " + r.URI + " HTTP/1.1\r\n")
	head.WriteString("Host: " + s.call.pinned.Admitted().Target().Authority() + "\r\n")
	switch {
	case r.Body != nil && r.Length < 0:
		head.WriteString("Transfer-Encoding: chunked\r\n")
	case r.Body != nil:
		head.WriteString("Content-Length: " + strconv.FormatInt(r.Length, 10) + "\r\n")
	case r.Method == http.MethodPost, r.Method == http.MethodPut, r.Method == http.MethodPatch:
		head.WriteString("Content-Length: 0\r\n")
	}
	err := r.Header.WriteSubset(head, ownHeaders)
	head.WriteString("\r\n")
	return head.Bytes(), err
}

// setBodyWanted sends or drops a body that is waiting for "100 Continue".
func (s *sender) setBodyWanted(wanted bool) {
	select {
	case s.bodyWanted <- wanted:
	default: // No body waits, or it has been told already.
	}
}

var errBodyNotWanted = errors.New("the origin answered without asking for the body")

func (s *sender) sendBody() error {
	if s.bodyWanted != nil {
		select {
		case wanted := <-s.bodyWanted:
			if !wanted {
				return errBodyNotWanted
			}
		case <-time.After(continueTimeout):
		}
	}
	buf := relay.GetBuffer()
	defer relay.PutBuffer(buf)
	if s.call.Length < 0 {
		return s.sendChunks(buf[:])
	}
	for left := s.call.Length; left > 0; {
		n, readErr := s.body.Read(buf[:min(left, int64(len(buf)))])
		if _, err := s.conn.secure.Write(buf[:n]); err != nil {
			return err // The origin may have answered, so its connection is left to the reader.
		}
		left -= int64(n)
		if readErr != nil && left > 0 {
			return s.abort(readErr)
		}
	}
	return nil
}

// sendChunks writes each chunk with its framing in one piece.
func (s *sender) sendChunks(buf []byte) error {
	const sizeRoom = len("ffff\r\n")
	const last = "0\r\n\r\n"
	for {
		n, readErr := s.body.Read(buf[sizeRoom : len(buf)-len("\r\n"+last)])
		piece := buf[:0]
		if n > 0 {
			size := strconv.FormatInt(int64(n), 16) + "\r\n"
			start := sizeRoom - len(size)
			copy(buf[start:], size)
			piece = append(buf[start:sizeRoom+n], "\r\n"...)
		}
		whole := errors.Is(readErr, io.EOF)
		if whole {
			piece = append(piece, last...)
		}
		if _, err := s.conn.secure.Write(piece); err != nil || whole {
			return err
		}
		if readErr != nil {
			return s.abort(readErr)
		}
	}
}

// abort closes the connection, which is the only way to say that a body is incomplete.
func (s *sender) abort(cause error) error {
	s.conn.release()
	return cause
}

// finishes reports whether the whole request has been written, or is within grace.
func (s *sender) finishes(grace time.Duration) bool {
	if s.done == nil {
		return true
	}
	select {
	case err := <-s.done:
		return err == nil
	case <-time.After(grace):
		return false
	}
}
