// Package extract finds the links of a page, in bounded time and memory.
//
// Start at [Read]. It decides the page's format (format.go) and character set (charset.go).
// The scanner for that format (html.go, feed.go, json.go or text.go) then hands each link to
// a collector (collector.go), which resolves them and keeps to the limits.
package extract

import (
	"bytes"
	"net/http"
	"regexp"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// A Page is an origin's reply.
type Page struct {
	URL    weburl.URL
	Header http.Header
	// Body is not changed. Without it, only the links in the header are found.
	Body []byte
	// IsCut says that Body is only the start of the page.
	IsCut bool
}

// Found is what a page links to.
type Found struct {
	// Base is what the page's relative links are resolved against. It is the zero URL if
	// the page names a base under which nothing can be fetched.
	Base weburl.URL
	// Refresh is the one of Links to which a browser would go on by itself, or the zero URL.
	Refresh weburl.URL
	// Links are all different. Those of the header come first.
	Links []Link
}

// A Link is a URL with its key.
type Link struct {
	URL weburl.URL
	Key weburl.Key
	// References are the ways in which the page writes the link, in UTF-8 and with the
	// page's own escapes decoded.
	References []string
}

// BodyMayHaveLinks reports whether the body of a reply with that header is worth reading.
func BodyMayHaveLinks(header http.Header) bool {
	return declaredFormat(contentTypeOf(header)) != formatNone
}

// Read returns the links of a page. It decides the format and the character set itself.
func Read(page Page) Found {
	c := &collector{scope: &scope{base: page.URL}}
	c.scanHeader(page.Header)

	declared := declaredFormat(contentTypeOf(page.Header))
	if declared != formatNone {
		page = unpack(page, declared)
	}
	if declared == formatUnknown {
		declared = detectedFormat(page.Body)
	}
	if declared == formatNone {
		return c.resolve()
	}
	for set, decoded := range readingsOf(page) {
		text := decoded.Body
		if decoded.IsCut {
			// The last word may be half of a URL.
			text = text[:bytes.LastIndexAny(text, " \t\r\n>\"")+1]
		}
		c.scope = &scope{base: page.URL}
		c.scan(actualFormat(declared, text), set, text)
	}
	return c.resolve()
}

func (c *collector) scan(f format, set characterSet, text []byte) {
	switch f {
	case formatHTML, formatXHTML:
		c.scanHTML(text, set, f == formatXHTML)
	case formatXML:
		c.scanXML(text)
	case formatJSON:
		c.scanJSON(text)
	case formatText:
		c.scanText(text)
	case formatNone, formatUnknown:
	}
}

// linkOrQuoted matches a target in a Link header, or a parameter that could hide one.
var linkOrQuoted = regexp.MustCompile(`<([^>]*)>|"(?:[^"\\]|\\.)*"`)

func (c *collector) scanHeader(header http.Header) {
	c.addRefresh(c.scope, []byte(header.Get("Refresh")))
	for _, value := range header.Values("Link") {
		for _, match := range linkOrQuoted.FindAllSubmatch([]byte(value), MaxLinks) {
			c.add(match[1])
		}
	}
}

// beforeRefreshURL follows the HTML Standard's "shared declarative refresh steps".
var beforeRefreshURL = regexp.MustCompile(`(?i)^\s*[\d.]+(\s*[;,]|\s)\s*(url\s*=\s*)?`)

// addRefresh takes the URL in a value like "0; url=/next". Browsers obey only the first.
func (c *collector) addRefresh(s *scope, value []byte) {
	if len(value) > weburl.MaxBytes {
		return
	}
	c.charge(len(value))
	prefix := beforeRefreshURL.Find(value)
	link := value[len(prefix):]
	if prefix == nil || len(link) == 0 {
		return
	}
	if quote := link[0]; quote == '"' || quote == '\'' {
		link, _, _ = bytes.Cut(link[1:], []byte{quote})
	}
	before := len(c.candidates)
	c.addIn(s, link)
	if c.refresh == nil && len(c.candidates) > before {
		c.refresh = new(c.candidates[before])
	}
}
