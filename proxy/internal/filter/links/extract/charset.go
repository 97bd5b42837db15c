package extract

import (
	"bytes"
	"cmp"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A characterSet is the Encoding Standard's name of one, or "" if it is not known.
type characterSet string

const (
	utf8Set    characterSet = "utf-8"
	utf16LE    characterSet = "utf-16le"
	utf16BE    characterSet = "utf-16be"
	defaultSet characterSet = "windows-1252"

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

// readingsOf yields a page in UTF-8, once for each character set that it may be written in.
func readingsOf(page Page) iter.Seq2[characterSet, Page] {
	return func(yield func(characterSet, Page) bool) {
		if marked := markedSet(page.Body); marked != "" {
			yield(marked, marked.decode(page))
			return
		}
		isUTF8 := utf8.Valid(page.Body)
		for _, set := range likelySets(page, isUTF8 || isMostlyUTF8(page.Body)) {
			decoded := page
			if set != utf8Set || !isUTF8 {
				decoded = set.decode(page)
			}
			if !yield(set, decoded) {
				return
			}
		}
	}
}

// likelySets returns the set in which a browser would read a page. If the bytes contradict
// that, the one in which a feed reader or an agent would read it comes first.
func likelySets(page Page, fitsUTF8 bool) []characterSet {
	body := page.Body
	limit := declarationBytes
	if !fitsUTF8 {
		limit = lateDeclarationBytes
	}
	own := ownSet(body[:min(len(body), limit)])
	declared := cmp.Or(setInContentType([]byte(contentTypeOf(page.Header))), own)

	var likely characterSet
	switch {
	case declared.isUTF16():
		likely = declared
	case declared != "" && declared != utf8Set && (!fitsUTF8 || safetext.IsASCII(body)):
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
	const longestMark = 3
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
	var valid, invalid int
	for len(body) > 0 {
		character, size := utf8.DecodeRune(body)
		if size > 1 {
			valid++
		} else if character == utf8.RuneError {
			invalid++
		}
		body = body[size:]
	}
	return valid >= invalid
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

// ownSet returns what a meta element or an XML declaration says. [charset.DetermineEncoding]
// reads no XML declaration, stops after 1 KiB, and does not tell a declaration from its guess.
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
		if !t.isStartTag() || string(t.name()) != "meta" {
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

// decode returns a page in UTF-8, without a byte order mark.
func (s characterSet) decode(page Page) Page {
	const mostGrowth = 3
	var decoder transform.Transformer = unicode.UTF8BOM.NewDecoder()
	if s != utf8Set {
		encoding, _ := charset.Lookup(string(s))
		decoder = unicode.BOMOverride(encoding.NewDecoder())
	}
	text := make([]byte, min(mostGrowth*len(page.Body), maxDecodedBytes))
	// A decoder replaces what is invalid, so it fails only if the text does not fit.
	length, _, err := decoder.Transform(text, page.Body, true)
	page.Body = text[:length]
	page.IsCut = page.IsCut || err != nil
	return page
}

// unsupported is how an encoder writes a character that its set lacks.
var unsupported = regexp.MustCompile(`&#(\d+);`)

// encodeQuery encodes a reference's query as a browser does on a page in this set. A path
// is always sent in UTF-8.
func (s characterSet) encodeQuery(reference string) string {
	if s == "" || s == utf8Set || s.isUTF16() {
		return reference
	}
	sent, _, _ := strings.Cut(reference, "#")
	path, query, _ := strings.Cut(sent, "?")
	if safetext.IsASCII(query) {
		return reference
	}
	encoding, _ := charset.Lookup(string(s))
	encoded, _ := encoding.NewEncoder().String(query) // It escapes what it cannot encode.
	encoded = unsupported.ReplaceAllString(encoded, "%26%23${1}%3B")
	// Resolving escapes the bytes outside ASCII as they are.
	return path + "?" + strings.ReplaceAll(encoded, "#", "%23")
}
