package extract

import (
	"bytes"
	"regexp"

	"golang.org/x/net/html"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// An htmlScanner holds the little of a parser's state that decides what is a link.
type htmlScanner struct {
	*collector
	*tokens
	markup   *scope // It applies to the links in tags.
	isInline bool   // The document is the srcdoc of a frame.
	hasBase  bool
	inScript bool // The current text is a script or a style sheet.
	// These count the open elements. svg and math are foreign.
	foreign   int
	templates int
}

// scanHTML takes links, frames, a refresh and the URLs in the text. It takes <script/> to
// be closed even outside XHTML, since most XHTML is served as HTML.
func (c *collector) scanHTML(text []byte, set characterSet, isXHTML bool) {
	s := htmlScanner{collector: c, tokens: newTokens(text)}
	s.markup = &scope{base: c.scope.base, queries: set}
	s.scanTokens(isXHTML)
	c.scope.base = s.markup.base
}

func (s *htmlScanner) scanTokens(isXHTML bool) {
	s.allowsCDATA = isXHTML
	for !s.isFull() && s.next() {
		switch {
		case s.isStartTag():
			s.startTag()
		case s.kind == html.EndTagToken:
			s.endTag()
		case s.kind == html.TextToken && !s.inScript && mayHaveBareURL(s.raw()):
			s.scanBareURLs(s.text())
		}
		s.allowsCDATA = isXHTML || s.foreign > 0
	}
}

// mayHaveBareURL allows for slashes that are written as entities.
func mayHaveBareURL(raw []byte) bool {
	colon := bytes.IndexByte(raw, ':')
	return colon >= 0 && bytes.ContainsAny(raw[colon:], "/&")
}

func (s *htmlScanner) startTag() {
	switch string(s.name()) {
	case "a", "area", "link":
		s.takeLink("href")
	case "iframe":
		s.takeFrame()
	case "frame", "embed":
		s.takeLink("src")
	case "object":
		s.takeLink("data")
	case "base":
		s.takeBase()
	case "meta":
		s.takeRefresh()
	case "noscript", "noframes":
		s.markupFollows = true // An agent is shown these, since it has no scripts or frames.
	case "script", "style":
		s.inScript = s.kind == html.StartTagToken
	}
	if s.kind == html.StartTagToken {
		s.count(1)
	}
}

func (s *htmlScanner) endTag() {
	s.inScript = false
	if s.foreign > 0 || s.templates > 0 {
		s.count(-1)
	}
}

// count notes that the current tag opens or closes an element.
func (s *htmlScanner) count(change int) {
	switch string(s.name()) {
	case "svg", "math":
		s.foreign = max(0, s.foreign+change)
	case "template":
		s.templates = max(0, s.templates+change)
	}
}

// takeLink also takes the attribute with a prefix, such as SVG's xlink:href.
func (s *htmlScanner) takeLink(wanted string) {
	for name, value := range s.attributes() {
		if string(name) == wanted || s.foreign > 0 && string(localName(name)) == wanted {
			s.addIn(s.markup, value)
			return
		}
	}
}

// takeFrame reads a srcdoc, but none within that, so no byte is read more than twice.
func (s *htmlScanner) takeFrame() {
	for name, value := range s.attributes() {
		switch {
		case string(name) == "src":
			s.addIn(s.markup, value)
		case string(name) == "srcdoc" && !s.isInline:
			s.charge(0)
			inline := htmlScanner{collector: s.collector, tokens: newTokens(value), isInline: true}
			inline.markup = &scope{base: s.markup.base}
			inline.scanTokens(false)
		}
	}
}

func (s *htmlScanner) takeBase() {
	if s.hasBase || s.foreign > 0 || s.templates > 0 {
		return
	}
	for name, value := range s.attributes() {
		if string(name) == "href" {
			s.hasBase = true
			s.charge(min(len(value), weburl.MaxBytes) + len(s.markup.base))
			s.markup.base = s.markup.baseAt(value)
		}
	}
}

func (s *htmlScanner) takeRefresh() {
	isRefresh := false
	var content []byte
	for name, value := range s.attributes() {
		switch string(name) {
		case "http-equiv":
			isRefresh = isNamed(value, "refresh")
		case "content":
			content = value
		}
	}
	if isRefresh && s.templates == 0 && !s.isInline {
		s.addRefresh(s.markup, content)
	}
}

// unusableBase matches a base that browsers obey, but under which no relative link can
// be fetched: one with a user, or with another scheme.
var unusableBase = regexp.MustCompile(`(?i)^\s*((https?:)?//[^/]*@|(ftp|file|wss?)://)`)

// baseAt returns the base that href names. It ignores an invalid one, as browsers do.
func (s *scope) baseAt(href []byte) weburl.URL {
	if len(href) > weburl.MaxBytes {
		return ""
	}
	if base, ok := s.resolve(string(href)); ok || unusableBase.Match(href) {
		return base
	}
	return s.base
}
