package report

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// A scanner reads JSON as the log's writer spells it: with no white space, no null
// and no fraction. At anything else it sets failed, and its results mean nothing.
type scanner struct {
	rest   []byte
	failed bool
}

// skip passes over c if that comes next, and reports whether it did.
func (s *scanner) skip(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(c byte) {
	if !s.skip(c) {
		s.failed = true
	}
}

func (s *scanner) check(err error) {
	if err != nil {
		s.failed = true
	}
}

// sequence reads an array or an object that is not empty. item must read one item.
func (s *scanner) sequence(opening, closing byte, item func()) {
	s.expect(opening)
	for !s.failed {
		item()
		if !s.skip(',') {
			break
		}
	}
	s.expect(closing)
}

// quoted returns a string as it is written, quotes included, and whether it is plain:
// printable ASCII without an escape.
func (s *scanner) quoted() (token []byte, isPlain bool) {
	rest := s.rest
	s.expect('"')
	isPlain = true
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case standsForItself[c]:
		case c == '"':
			s.rest = rest[i+1:]
			return rest[:i+1], isPlain
		case c == '\\':
			isPlain = false
			i++ // The next byte cannot end the string.
		default:
			isPlain = false
		}
	}
	s.failed = true
	return nil, false
}

// standsForItself is a table because nearly every byte of a log is looked up in it.
var standsForItself = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// content returns the value of a string, which may share memory with the line.
func (s *scanner) content() []byte {
	token, isPlain := s.quoted()
	if isPlain {
		return token[1 : len(token)-1]
	}
	var value string
	s.check(json.Unmarshal(token, &value))
	return []byte(value)
}

// text copies a string, so that a view which keeps it does not keep the whole line.
func (s *scanner) text() string { return string(s.content()) }

// key reads a member's name and its colon.
func (s *scanner) key() []byte {
	name := s.content()
	s.expect(':')
	return name
}

// digits reads a number that has no sign.
func (s *scanner) digits() []byte {
	n := 0
	for n < len(s.rest) && '0' <= s.rest[n] && s.rest[n] <= '9' {
		n++
	}
	if n > 1 && s.rest[0] == '0' { // JSON allows no leading zero.
		s.failed = true
	}
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

func (s *scanner) boolean() bool {
	rest, isTrue := bytes.CutPrefix(s.rest, []byte("true"))
	s.rest = rest
	if !isTrue { // The writer leaves false out.
		s.failed = true
	}
	return isTrue
}

func scanNumber[N int | int64 | uint16](s *scanner) N {
	n, err := strconv.ParseInt(string(s.digits()), 10, 64)
	if err != nil || int64(N(n)) != n {
		s.failed = true
	}
	return N(n)
}

func scanTexts[S ~string](s *scanner) (list []S) {
	s.sequence('[', ']', func() { list = append(list, S(s.text())) })
	return list
}
