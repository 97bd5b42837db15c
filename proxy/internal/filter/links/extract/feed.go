package extract

import (
	"bytes"

	"golang.org/x/net/html"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// An xmlScanner reads RSS, Atom, RDF, sitemaps, OPML and other XML. It goes by local
// names, since feeds differ in their prefixes and often declare none.
type xmlScanner struct {
	*collector
	*tokens
	bases []openBase // The innermost is last.

	inLink   bool // The text of the current element is a link.
	linkText []byte

	itemStart int        // It is the index of the current item's first candidate.
	itemLink  *candidate // It leads to the current item's own page.
}

// An openBase is an open element that has an xml:base.
type openBase struct {
	name     string
	sameName int // It counts the open elements inside that have the same name.
	outer    *scope
}

func (c *collector) scanXML(text []byte) {
	s := xmlScanner{collector: c, tokens: newTokens(text)}
	s.allowsCDATA = true
	outermost := c.scope
	for !c.isFull() && s.next() {
		if s.isStartTag() {
			s.markupFollows = true
			s.startTag()
		}
		if s.kind == html.EndTagToken || s.kind == html.SelfClosingTagToken {
			s.endTag()
		}
		if s.kind == html.TextToken {
			s.takeText()
		}
	}
	c.scope = outermost
}

func (s *xmlScanner) startTag() {
	s.endLink()
	switch string(localName(s.name())) {
	case "link", "loc", "uri", "url":
		s.inLink = true
	case "comments":
		s.inLink = string(s.name()) == "comments" // With a prefix, it is their number.
	case "item", "entry":
		s.itemStart = len(s.candidates)
		s.itemLink = nil
	}

	// An xml:base also applies to the attributes before it.
	first := len(s.candidates)
	var base []byte
	isAlternate := true
	for name, value := range s.attributes() {
		switch {
		case string(name) == "xml:base":
			base = value
		case string(name) == "rel":
			isAlternate = string(value) == "alternate"
		case isLinkAttribute(name, value):
			s.add(value)
		}
	}
	s.openElement(base)
	for i := first; i < len(s.candidates); i++ {
		s.candidates[i].scope = s.scope
	}
	if isAlternate {
		s.keepItemLink(first)
	}
}

func isLinkAttribute(name, value []byte) bool {
	switch string(localName(name)) {
	case "href", "src", "url", "resource", "about", "xmlurl", "htmlurl":
		return true
	}
	return startsAsWebURL(value) && !bytes.HasPrefix(name, []byte("xmlns"))
}

func (s *xmlScanner) openElement(base []byte) {
	if len(base) > 0 {
		s.charge(len(base) + len(s.scope.base))
		s.bases = append(s.bases, openBase{name: string(s.name()), outer: s.scope})
		s.scope = &scope{base: s.scope.baseAt(base)}
	} else if open := s.baseNamedLikeTag(); open != nil {
		open.sameName++
	}
}

// baseNamedLikeTag returns the innermost base if its element has the current tag's name.
// Other tags are not counted, since a feed may hold HTML that is never closed.
func (s *xmlScanner) baseNamedLikeTag() *openBase {
	if last := len(s.bases) - 1; last >= 0 && s.bases[last].name == string(s.name()) {
		return &s.bases[last]
	}
	return nil
}

func (s *xmlScanner) endTag() {
	first := len(s.candidates)
	s.endLink()
	s.keepItemLink(first)
	if name := string(localName(s.name())); name == "item" || name == "entry" {
		s.endItem()
	}
	switch open := s.baseNamedLikeTag(); {
	case open == nil:
	case open.sameName > 0:
		open.sameName--
	default:
		s.scope = open.outer
		s.bases = s.bases[:len(s.bases)-1]
	}
}

func (s *xmlScanner) endLink() {
	if s.inLink {
		s.add(bytes.TrimSpace(s.linkText))
	}
	s.inLink = false
	s.linkText = s.linkText[:0]
}

// keepItemLink keeps the candidate at that index, if it is from the item's first link element.
func (s *xmlScanner) keepItemLink(index int) {
	if s.itemLink == nil && index < len(s.candidates) && string(localName(s.name())) == "link" {
		s.itemLink = new(s.candidates[index])
	}
}

// endItem also resolves an item's relative links against its own page. RSS names no base,
// and feed readers differ on whether that page or the feed is one.
func (s *xmlScanner) endItem() {
	item := s.candidates[s.itemStart:]
	s.itemStart = len(s.candidates)
	if s.itemLink == nil || s.itemLink.isRelative() || len(s.bases) > 0 {
		return
	}
	var page *scope
	for _, written := range item {
		if !written.isRelative() {
			continue
		}
		if page == nil {
			s.charge(len(s.itemLink.reference))
			base, _ := weburl.Parse(s.itemLink.reference) // Nothing resolves against the zero URL.
			page = &scope{base: base}
		}
		s.addIn(page, []byte(written.reference))
	}
	s.itemStart = len(s.candidates)
}

// takeText reads an element's text, which may be a URL, prose or escaped HTML.
func (s *xmlScanner) takeText() {
	if s.inLink && len(s.raw())+len(s.linkText) <= 2*weburl.MaxBytes {
		s.linkText = append(s.linkText, s.text()...)
		return
	}
	s.inLink = false
	if bytes.IndexByte(s.raw(), ':') < 0 && bytes.IndexByte(s.raw(), '=') < 0 {
		return
	}
	text := bytes.TrimSpace(s.text())
	if startsAsWebURL(text) && endsWord.find(text, 0) == len(text) {
		s.add(text)
		return
	}
	s.scanAttributes(text)
	if mayHaveBareURL(text) {
		s.scanBareURLs(unescapeEntities(text), `href="`)
	}
}
