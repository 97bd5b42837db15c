// Package report reads audit logs and answers questions about them, in memory
// that does not grow with the log.
package report

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
)

const maxLineBytes = 1 << 20

// An Entry is a record and its JSON. Both are valid only during a call.
type Entry struct {
	*audit.Record
	Raw      []byte
	Answered bool // It is a login challenge that the client answered, and so no refusal.
}

// A Reader reads logs, and counts what they held.
type Reader struct {
	Records         int
	Unreadable      int
	Newer           int    // the unreadable lines that are records of a later format
	FirstUnreadable string // file:line
}

// Read calls each for every record of a plain or gzipped log, as soon as its
// line has arrived. After an error, the records before it have been delivered.
func (r *Reader) Read(name string, in io.Reader, each func(Entry)) error {
	in, err := decompress(in)
	if err == nil {
		var rec audit.Record // Every line is decoded into this one.
		err = file.Lines(in, maxLineBytes, func(l file.Line) error {
			before := r.Unreadable
			r.line(l.Text, &rec, each)
			if before == 0 && r.Unreadable > 0 {
				r.FirstUnreadable = fmt.Sprintf("%s:%d", name, l.Number)
			}
			return nil
		})
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short, so records may be missing")
	}
	return err
}

func decompress(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	magic, err := buffered.Peek(2)
	switch {
	case string(magic) == "\x1f\x8b":
		return gzip.NewReader(buffered)
	case errors.Is(err, io.EOF):
		return bytes.NewReader(magic), nil
	}
	return buffered, err
}

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	// Only these may precede a record. Other text could be a message that quotes a client.
	logPrefix = regexp.MustCompile(`^(\[[\w./-]+\] |[\w.-]+ +\| ?)?(\d{4}-\d\d-\d\dT[\d:.+Z-]+ )?$`)

	recordStart = []byte(`{"v":`)
	ownMessage  = []byte("fetchgate: ")
)

func stripPrefix(line []byte) []byte {
	line = bytes.TrimLeft(line, "\x00") // what a crash leaves in place of lost data
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colourCode.ReplaceAll(line, nil)
	}
	if i := bytes.IndexByte(line, '{'); i > 0 && logPrefix.Match(line[:i]) {
		return line[i:]
	}
	return line
}

func (r *Reader) line(text []byte, rec *audit.Record, each func(Entry)) {
	text = stripPrefix(text)
	err := decode(text, rec)
	if _, broken := errors.AsType[*json.SyntaxError](err); !broken || !startsLikeRecord(text) {
		r.deliver(Entry{Record: rec, Raw: text}, err, each)
		return
	}
	// Records ran together. A string cannot fake the start of one, since its quotes are escaped.
	for len(text) > 0 {
		end := len(text)
		if i := bytes.Index(text[1:], recordStart); i >= 0 {
			end = i + 1
		}
		err := decode(text[:end], rec)
		if err != nil && bytes.Contains(text[:end], ownMessage) {
			end = len(text)
		}
		r.deliver(Entry{Record: rec, Raw: text[:end]}, err, each)
		text = text[end:]
	}
}

// startsLikeRecord also accepts a record that was torn within its first bytes.
func startsLikeRecord(text []byte) bool {
	i := bytes.Index(text, recordStart)
	return i >= 0 && bytes.HasPrefix(recordStart, text[:i])
}

func (r *Reader) deliver(e Entry, err error, each func(Entry)) {
	if err == nil {
		r.Records++
		each(e)
		return
	}
	if r.Unreadable++; errors.Is(err, errNewer) {
		r.Newer++
	}
}

var (
	errForeign = errors.New("not a record")
	errNewer   = errors.New("a later format")
)

var decisions = []policy.Decision{policy.Allowed, policy.Denied, policy.Failed, policy.Redirected}

// decode overwrites rec with the record in text.
func decode(text []byte, rec *audit.Record) error {
	var err error
	if !scanRecord(text, rec) {
		*rec = audit.Record{}
		err = json.Unmarshal(text, rec)
	}
	decided := slices.Contains(decisions, rec.Decision)
	if err == nil && rec.V == audit.Version && rec.Event != "" && decided == isDecision(rec) {
		return nil
	}
	var head struct { // a later format may give the other fields other types
		V     int             `json:"v"`
		Event json.RawMessage `json:"event"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return err
	}
	if head.V > audit.Version && head.Event != nil {
		return errNewer
	}
	return errForeign
}
