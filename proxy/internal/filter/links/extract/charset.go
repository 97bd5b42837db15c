package extract

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// A characterSet is the Encoding Standard's name of one, or "" if it is not known.
type characterSet string

const (
	utf8Set    characterSet = "utf-8"
	utf16LE    characterSet = "utf-16le"
	utf16BE    characterSet = "utf-16be"
	defaultSet characterSet = "windows-1252"

	byteOrderMark   = "\uFEFF"
	maxDecodedBytes = 16 << 20

	// Browsers look for a declaration in the first bytes. They start again if they meet a
	// later one, which matters only to a page that is not UTF-8.
	declarationBytes     = 1 << 10
	lateDeclarationBytes = 256 << 10
)

func lookUp(label []byte) characterSet {
	_, name := charset.Lookup(string(label))
	return characterSet(name)
}

func (s characterSet) isUTF16() bool { return s == utf16LE || s == utf16BE }

// characterSetsOf returns the set in which a browser would read a page. If the bytes belie
// that, it also returns the one in which a feed reader or an agent would.
func characterSetsOf(body []byte, contentType string) []characterSet {
	if marked := markedSet(body); marked != "" {
		return []characterSet{marked}
	}
	fitsUTF8 := isMostlyUTF8(body)
	limit := declarationBytes
	if !fitsUTF8 {
		limit = lateDeclarationBytes
	}
	own := ownSet(body[:min(len(body), limit)])
	declared := cmp.Or(setInContentType([]byte(contentType)), own)

	var likely characterSet
	switch {
	case declared.isUTF16():
		likely = declared
	case declared != "" && declared != utf8Set && (!fitsUTF8 || isASCII(body)):
		likely = declared
	case fitsUTF8:
		likely = utf8Set
	case own != "" && own != utf8Set:
		likely = own
	default:
		likely = defaultSet
	}
	if declared == "" || declared == likely {
		return []characterSet{likely}
	}
	return []characterSet{likely, declared}
}

// markedSet goes by a byte order mark, or by how UTF-16 spells the "<" that starts a page.
func markedSet(body []byte) characterSet {
	const longestMark = len(byteOrderMark)
	_, name, isMarked := charset.DetermineEncoding(body[:min(len(body), longestMark)], "")
	switch {
	case isMarked:
		return characterSet(name)
	case bytes.HasPrefix(body, []byte("<\x00")):
		return utf16LE
	case bytes.HasPrefix(body, []byte("\x00<")):
		return utf16BE
	}
	return ""
}

// isMostlyUTF8 allows for as many stray bytes as there are characters outside ASCII.
func isMostlyUTF8(body []byte) bool {
	if utf8.Valid(body) {
		return true
	}
	var valid, invalid int
	for i := 0; i < len(body); {
		if body[i] < utf8.RuneSelf {
			i++
			continue
		}
		_, size := utf8.DecodeRune(body[i:])
		if size == 1 {
			invalid++
		} else {
			valid++
		}
		i += size
	}
	return valid >= invalid
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

var (
	// charsetParameter also matches in the malformed types that package mime refuses.
	charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*["']?([\w.:-]+)`)
	xmlEncoding      = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)`)
)

func setInContentType(contentType []byte) characterSet { return setAt(charsetParameter, contentType) }

func setAt(pattern *regexp.Regexp, text []byte) characterSet {
	if match := pattern.FindSubmatch(text); match != nil {
		return lookUp(match[1])
	}
	return ""
}

// ownSet returns what a meta element or an XML declaration says.
func ownSet(head []byte) characterSet {
	set := cmp.Or(setInMeta(head), setAt(xmlEncoding, head))
	if set.isUTF16() {
		return utf8Set // A declaration that could be read as ASCII is not in UTF-16.
	}
	return set
}

func setInMeta(head []byte) characterSet {
	t := newTokens(head)
	t.allowsCDATA = true // A page that a feed quotes does not speak for the feed.
	for t.next() {
		if !t.isStartTag() || string(t.name) != "meta" {
			continue
		}
		var named, inContent characterSet
		isContentType := false
		for name, value := range t.attributes() {
			switch string(name) {
			case "charset":
				named = lookUp(value)
			case "content":
				inContent = setInContentType(value)
			case "http-equiv":
				isContentType = bytes.EqualFold(value, []byte("content-type"))
			}
		}
		if named != "" || isContentType && inContent != "" {
			return cmp.Or(named, inContent)
		}
	}
	return ""
}

// decode returns a page in UTF-8, without a byte order mark. It may share its bytes.
func (s characterSet) decode(page Page) Page {
	if s != utf8Set || !utf8.Valid(page.Body) {
		const mostGrowth = 3
		text := make([]byte, min(mostGrowth*len(page.Body), maxDecodedBytes))
		encoding, _ := charset.Lookup(string(s))
		// A decoder replaces what is invalid, so it fails only if the text does not fit.
		length, _, err := encoding.NewDecoder().Transform(text, page.Body, true)
		page.Body = text[:length]
		page.IsCut = page.IsCut || err != nil
	}
	page.Body = bytes.TrimPrefix(page.Body, []byte(byteOrderMark))
	return page
}

// unsupported is how an encoder writes a character that its set lacks.
var unsupported = regexp.MustCompile(`&#(\d+);`)

// encodeQuery escapes a reference's query as a browser does on a page in this set. A path
// is always sent in UTF-8.
func (s characterSet) encodeQuery(reference string) string {
	if s == "" || s == utf8Set || s.isUTF16() {
		return reference
	}
	sent, _, _ := strings.Cut(reference, "#")
	path, query, _ := strings.Cut(sent, "?")
	if isASCII([]byte(query)) {
		return reference
	}
	encoding, _ := charset.Lookup(string(s))
	encoded, _ := encoding.NewEncoder().String(query) // It escapes what it cannot encode.
	escaped := []byte(path + "?")
	for _, c := range []byte(unsupported.ReplaceAllString(encoded, "%26%23${1}%3B")) {
		if c == '#' || c >= utf8.RuneSelf {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
