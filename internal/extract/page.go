package extract

import (
	"bytes"
	"net/http"

	"github.com/fetchgate/fetchgate/internal/weburl"
)

// A Page is an origin's reply.
type Page struct {
	URL    weburl.URL
	Header http.Header
	// Body has no content encoding. It is not changed. Without it, only the links in
	// the header are found.
	Body []byte
	// IsCut says that Body is only the start of the page.
	IsCut bool
}

// Found is what a page links to.
type Found struct {
	// Base is what the page's relative links are resolved against. It is the zero URL if
	// the page names a base under which nothing can be fetched.
	Base  weburl.URL
	Links []Link
}

// BodyMayHaveLinks reports whether the body of a reply with that header is worth reading.
func BodyMayHaveLinks(header http.Header) bool {
	contentType := header.Get("Content-Type")
	return contentType == "" || FormatOf(contentType) != None
}

// Read returns the different links of a page.
func Read(page Page) Found {
	text := page.Body
	if page.IsCut {
		// The last word may be half of a URL.
		text = text[:bytes.LastIndexAny(text, " \t\r\n>\"")+1]
	}
	contentType := page.Header.Get("Content-Type")
	if contentType == "" {
		contentType = http.DetectContentType(text)
	}
	c := collect(FormatOf(contentType), page.URL, text)
	return Found{Base: c.base, Links: c.resolve()}
}
