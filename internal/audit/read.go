package audit

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
)

const maxLineBytes = 1 << 20

// An Entry is a record and its JSON. Both are valid only during a call.
type Entry struct {
	*Record
	Raw []byte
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
		var rec Record // Every line is decoded into this one.
		err = file.Lines(in, maxLineBytes, func(l file.Line) error {
			before := r.Unreadable
			r.readLine(stripPrefix(l.Text), &rec, each)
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

// readLine reads one record, or several that ran together when a write was torn.
func (r *Reader) readLine(text []byte, rec *Record, each func(Entry)) {
	if decode(text, rec) {
		r.Records++
		each(Entry{Record: rec, Raw: text})
		return
	}
	if !startsLikeRecord(text) || jsontext.Value(text).IsValid(lenient) {
		r.countUnreadable(text)
		return
	}
	for len(text) > 0 {
		part := untilNextRecord(text)
		switch {
		case decode(part, rec):
			r.Records++
			each(Entry{Record: rec, Raw: part})
		case bytes.Contains(part, ownMessage): // What follows may be a quotation of a client.
			r.countUnreadable(part)
			return
		default:
			r.countUnreadable(part)
		}
		text = text[len(part):]
	}
}

// startsLikeRecord also accepts a record that was torn within its first bytes.
func startsLikeRecord(text []byte) bool {
	i := bytes.Index(text, recordStart)
	return i >= 0 && bytes.HasPrefix(recordStart, text[:i])
}

// untilNextRecord cuts text where its second record starts. A string cannot fake such a
// start, since its quotes are escaped.
func untilNextRecord(text []byte) []byte {
	if i := bytes.Index(text[1:], recordStart); i >= 0 {
		return text[:i+1]
	}
	return text
}

// lenient reads what a log collector may have made of a record, as encoding/json would: keys
// in any letter case, repeated keys and invalid UTF-8. That package's kind of errors is left
// out, since it costs a second pass over every line.
var lenient = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

var decisions = []policy.Decision{policy.Allowed, policy.Denied, policy.Failed, policy.Redirected}

// decode overwrites rec, and reports whether text is a record of this release's format.
func decode(text []byte, rec *Record) bool {
	*rec = Record{}
	if json.Unmarshal(text, rec, lenient) != nil {
		return false
	}
	hasDecision := slices.Contains(decisions, rec.Decision)
	return rec.V == Version && rec.Event != "" && hasDecision == rec.IsDecision()
}

func (r *Reader) countUnreadable(text []byte) {
	r.Unreadable++
	var head struct { // A later format may give the other fields other types.
		V     int            `json:"v"`
		Event jsontext.Value `json:"event"`
	}
	if json.Unmarshal(text, &head, lenient) == nil && head.V > Version && head.Event != nil {
		r.Newer++
	}
}
