package extract

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// Each scan goes on from where it stopped looking, so its work is linear in the page.

// scanText takes Markdown's links, HTML's within it, and bare URLs.
func (c *collector) scanText(text []byte) {
	c.each(text, "](", c.takeDestination)
	c.each(text, "]:", c.takeDefinition)
	c.scanAttributes(text)
	c.scanBareURLs(text, "](", `href="`)
}

// each calls take with what follows each marker. take returns how much it has used.
func (c *collector) each(text []byte, marker string, take func(after []byte) int) {
	for !c.isFull() {
		_, after, found := bytes.Cut(text, []byte(marker))
		if !found {
			return
		}
		text = after[take(after):]
	}
}

var (
	endsDoubleQuoted = setOf("\"<>\n")
	endsSingleQuoted = setOf("'<>\n")
	endsBracketed    = setOf("<>\n")
	endsBareURL      = blanksAnd("<>\"`")
	endsDestination  = blanksAnd("")
	spaces           = setOf(" \t\r\n\f")
	brackets         = setOf(`()[]\`)
)

// scanAttributes takes the value of each href. It looks for "=", which is rarer than "h".
func (c *collector) scanAttributes(text []byte) {
	for !c.isFull() {
		before, after, found := bytes.Cut(text, []byte("="))
		if !found {
			return
		}
		text = after
		if isNamed(before[max(0, len(before)-len("href")):], "href") {
			text = after[c.takeAttribute(after):]
		}
	}
}

func (c *collector) takeAttribute(after []byte) int {
	start := 1
	stops := endsDoubleQuoted
	if bytes.HasPrefix(after, []byte("'")) {
		stops = endsSingleQuoted
	} else if !bytes.HasPrefix(after, []byte(`"`)) {
		start = 0
		stops = endsWord
	}
	end := stops.find(after, start)
	c.addWritten(after[start:end], unescapeEntities)
	return end
}

// takeDestination takes the address in [text](address "title").
func (c *collector) takeDestination(after []byte) int {
	start := spaces.skip(after, 0)
	var end int
	if bytes.HasPrefix(after[start:], []byte("<")) {
		start++
		end = endsBracketed.find(after, start)
	} else {
		end = start + balancedLength(after[start:], endsDestination)
	}
	c.addWritten(after[start:end], unescapeMarkdown)
	return end
}

// takeDefinition takes the address in "[label]: address", if it looks like one.
func (c *collector) takeDefinition(after []byte) int {
	text := bytes.TrimLeft(after, " \t<")
	end := endsWord.find(text, 0)
	if bytes.ContainsAny(bytes.TrimRight(text[:end], "."), "/.") {
		c.addWritten(text[:end], unescapeMarkdown)
	}
	return len(after) - len(text) + end
}

// balancedLength returns the length of text up to a stop, or to a closing bracket
// that nothing has opened.
func balancedLength(text []byte, stops *byteSet) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case stops[c]:
			return i
		case !brackets[c]:
		case c == '\\':
			if i+1 < len(text) && brackets[text[i+1]] {
				i++
			}
		case c == '(' || c == '[':
			depth++
		case depth == 0:
			return i
		default:
			depth--
		}
	}
	return len(text)
}

// scanBareURLs leaves out the punctuation of the sentence around a URL. It skips
// a URL that follows one of the markers, which the caller has dealt with.
func (c *collector) scanBareURLs(text []byte, takenAfter ...string) {
	for !c.isFull() {
		at := bytes.Index(text, []byte("://"))
		if at < 0 {
			return
		}
		start, isWeb := schemeBefore(text, at)
		isTaken := slices.ContainsFunc(takenAfter, func(marker string) bool {
			return bytes.HasSuffix(text[:start], []byte(marker))
		})
		if !isWeb || isTaken {
			text = text[at+len("://"):]
			continue
		}
		end, isDelimited := delimitedEnd(text, start)
		if isDelimited {
			c.add(text[start:end])
		} else {
			end = start + balancedLength(text[start:], endsBareURL)
			c.addFromProse(text[start:end])
		}
		text = text[end:]
	}
}

// addFromProse adds a URL without the punctuation after it. A mark outside ASCII may be
// part of the URL, or end it in a script that has no spaces, so both readings are added.
func (c *collector) addFromProse(word []byte) {
	const closing = ".,;:!?'*_~"
	if len(word) > 2*weburl.MaxBytes {
		return
	}
	if end := bytes.IndexFunc(word, isWideBreak); end >= 0 {
		c.add(bytes.TrimRight(word[:end], closing))
		if end = bytes.IndexFunc(word, unicode.IsSpace); end >= 0 {
			word = word[:end]
		}
		word = bytes.TrimRightFunc(bytes.TrimRight(word, closing), isWideBreak)
	}
	c.add(bytes.TrimRight(word, closing))
}

func isWideBreak(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsPunct(r) || unicode.IsSpace(r))
}

func startsAsWebURL(text []byte) bool {
	return bytes.HasPrefix(text, []byte("https://")) || bytes.HasPrefix(text, []byte("http://"))
}

// delimitedEnd returns the end of a URL that fills a pair of quotes or angle brackets,
// or an element.
func delimitedEnd(text []byte, start int) (end int, found bool) {
	if start == 0 || text[start-1] <= ' ' || !endsBareURL[text[start-1]] {
		return 0, false
	}
	end = endsBareURL.find(text, start)
	return end, end < len(text) && text[end] > ' '
}

func schemeBefore(text []byte, at int) (start int, found bool) {
	for _, scheme := range []string{"https", "http"} {
		start = at - len(scheme)
		if start >= 0 && isNamed(text[start:at], scheme) {
			return start, true
		}
	}
	return 0, false
}

// A byteSet is a set of bytes that is built once, whereas [bytes.IndexAny] builds one at each call.
type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for _, c := range []byte(members) {
		set[c] = true
	}
	return &set
}

// blanksAnd returns the set of the space, the control characters below it, and others.
func blanksAnd(others string) *byteSet {
	set := setOf(others)
	for c := range ' ' + 1 {
		set[c] = true
	}
	return set
}

// find returns the index of the first member from i on, or the length of text.
func (s *byteSet) find(text []byte, i int) int {
	for i < len(text) && !s[text[i]] {
		i++
	}
	return i
}

// skip returns the index of the first other byte from i on, or the length of text.
func (s *byteSet) skip(text []byte, i int) int {
	for i < len(text) && s[text[i]] {
		i++
	}
	return i
}

// isNamed compares with a name in ASCII, ignoring case.
func isNamed(text []byte, name string) bool {
	return len(text) == len(name) && bytes.EqualFold(text, []byte(name))
}
