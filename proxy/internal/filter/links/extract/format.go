package extract

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html"
)

// A format is a kind of page.
type format uint8

const (
	formatNone    format = iota // It has no links that can be read.
	formatUnknown               // Only its bytes can tell.
	formatHTML
	formatXHTML
	formatXML // a feed, a sitemap or the like
	formatJSON
	formatText // Markdown or plain text
)

const (
	// sniffBytes of a page are enough to tell its format.
	sniffBytes       = 4 << 10
	maxUnpackedBytes = 10 << 20
)

// contentTypeOf takes the last of several, as browsers do.
func contentTypeOf(header http.Header) string {
	values := header.Values("Content-Type")
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

func declaredFormat(contentType string) format {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType, _, _ = strings.Cut(mediaType, ",")
	kind, subtype, _ := strings.Cut(strings.TrimSpace(mediaType), "/")
	switch {
	case subtype == "html":
		return formatHTML
	case subtype == "xhtml+xml":
		return formatXHTML
	case subtype == "xml" || strings.HasSuffix(subtype, "+xml"):
		return formatXML
	case subtype == "json" || strings.HasSuffix(subtype, "+json"):
		return formatJSON
	case slices.Contains(mediaKinds, kind) || slices.Contains(unreadSubtypes, subtype):
		return formatNone
	case kind == "text":
		return formatText
	}
	// Feeds and sitemaps come with all sorts of types, and feed readers ignore them.
	return formatUnknown
}

// Replies of these types are not held back to be read.
var (
	mediaKinds     = []string{"image", "audio", "video", "font", "multipart"}
	unreadSubtypes = []string{"event-stream", "pdf", "zip"}
)

// detectedFormat is what a browser makes of a page without a type.
func detectedFormat(body []byte) format {
	if f := declaredFormat(http.DetectContentType(body)); f != formatUnknown {
		return f
	}
	return formatNone
}

// feedRoots are the first elements of feeds, sitemaps and lists of feeds.
var feedRoots = []string{"rss", "feed", "rdf", "urlset", "sitemapindex", "opml"}

// actualFormat overrules the declared format, since feed readers and JSON clients ignore
// it, and so many sites get it wrong.
func actualFormat(declared format, text []byte) format {
	head := text[:min(len(text), sniffBytes)]
	root := rootOf(head)
	switch {
	case slices.Contains(feedRoots, root):
		return formatXML
	case root == "html" && (declared == formatXML || declared == formatJSON):
		return formatXHTML
	case root == "" && startsAsJSON(head):
		return formatJSON
	}
	return declared
}

// rootOf returns the name of the element with which text starts, without a prefix, or "".
func rootOf(text []byte) string {
	for t := newTokens(text); t.next(); {
		if t.isStartTag() {
			return string(localName(t.name()))
		}
		if t.kind == html.TextToken && len(bytes.TrimSpace(t.raw())) > 0 {
			break
		}
	}
	return ""
}

// startsAsJSON reads enough to tell an array from a link in Markdown.
func startsAsJSON(text []byte) bool {
	const enoughTokens = 16
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	if kind := decoder.PeekKind(); kind != '{' && kind != '[' {
		return false
	}
	for range enoughTokens {
		if _, err := decoder.ReadToken(); err != nil {
			return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
	return true
}

// unpack returns the content of a gzip file that is declared to be a page, or that holds a
// sitemap or a feed. It returns any other page as it is.
func unpack(page Page, declared format) Page {
	file, err := gzip.NewReader(bytes.NewReader(page.Body))
	if err != nil {
		return page
	}
	// Damage is reported again by the second read.
	head, _ := io.ReadAll(io.LimitReader(file, sniffBytes))
	root := rootOf(utf8Set.decode(Page{Body: head}).Body)
	if declared == formatUnknown && !slices.Contains(feedRoots, root) {
		return page
	}
	whole := io.MultiReader(bytes.NewReader(head), file)
	page.Body, err = io.ReadAll(io.LimitReader(whole, maxUnpackedBytes))
	page.IsCut = err != nil || len(page.Body) == maxUnpackedBytes
	return page
}
