// Package extract finds the links of a page, in bounded time and memory.
package extract

import (
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/weburl"
)

const (
	// MaxLinks is how many different links are taken from a page, from its top.
	MaxLinks = 5000
	// These bound the work on a page whose links are repeated, long or invalid.
	maxCandidates     = 4 * MaxLinks
	maxCandidateBytes = 2 << 20
	// maxReferences is how many ways of writing one link are kept.
	maxReferences = 4
)

// A Format is a kind of page.
type Format uint8

// The formats.
const (
	None Format = iota // It has no links that can be read.
	HTML
	Feed
	JSON
	Text // Markdown or plain text
)

// FormatOf returns the format for the value of a Content-Type header.
func FormatOf(contentType string) Format {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch mediaType = strings.TrimSpace(mediaType); mediaType {
	case "text/html", "application/xhtml+xml":
		return HTML
	case "text/xml", "application/xml", "application/rss+xml", "application/atom+xml",
		"application/rdf+xml", "application/x-rss+xml":
		return Feed
	case "application/json":
		return JSON
	case "text/plain", "text/markdown", "text/x-markdown":
		return Text
	}
	if strings.HasSuffix(mediaType, "+json") {
		return JSON
	}
	return None
}

// A Link is a URL with its key.
type Link struct {
	URL weburl.URL
	Key weburl.Key
	// References are the ways in which the page writes the link, in UTF-8 and with the
	// page's own escapes decoded.
	References []string
}

// Links returns the different links of the page at address. Those of HTML and
// JSON are in the page's order.
func Links(format Format, address weburl.URL, page []byte) []Link {
	return collect(format, address, page).resolve()
}

func collect(format Format, address weburl.URL, page []byte) *collector {
	c := &collector{base: address}
	switch format {
	case HTML:
		c.scanHTML(page)
	case Feed:
		c.scanFeed(page)
	case JSON:
		c.scanJSON(page)
	case Text:
		c.scanText(page)
	case None:
	}
	return c
}

// A collector gathers links as they are written. They are resolved at the end, since
// a base element also applies to the links before it.
type collector struct {
	base    weburl.URL
	text    strings.Builder // It holds every candidate, to save an allocation for each.
	ends    []int32         // These are the places in text where the candidates end.
	decoded int
}

func (c *collector) isFull() bool {
	return len(c.ends) >= maxCandidates || c.decoded >= maxCandidates ||
		c.text.Len() >= maxCandidateBytes
}

func (c *collector) add(link []byte) {
	if len(link) == 0 || len(link) > weburl.MaxBytes || link[0] == '#' {
		return
	}
	c.text.Grow(len(link)) // Grow doubles the space, so it copies less than Write would.
	c.text.Write(link)
	c.ends = append(c.ends, int32(c.text.Len()))
}

// addWritten adds a link that has escapes. Decoding is work even if it adds nothing.
func (c *collector) addWritten(link []byte, decode func([]byte) []byte) {
	if len(link) > 2*weburl.MaxBytes {
		return
	}
	c.decoded++
	c.add(decode(link))
}

func (c *collector) resolve() []Link {
	links := make([]Link, 0, min(len(c.ends), MaxLinks))
	places := make(map[weburl.Key]int, cap(links))
	// A short link can be as long as the base once it is resolved.
	resolvedBytes := 0
	var start int32
	for _, end := range c.ends {
		if len(links) == MaxLinks || resolvedBytes > 2*maxCandidateBytes {
			break
		}
		reference := c.text.String()[start:end]
		url, ok := c.base.Resolve(reference)
		start = end
		resolvedBytes += max(len(url), len(c.base))
		if !ok {
			continue
		}
		key := url.Key()
		place, isKnown := places[key]
		if !isKnown {
			place = len(links)
			places[key] = place
			links = append(links, Link{URL: url, Key: key})
		}
		link := &links[place]
		if len(link.References) < maxReferences && !slices.Contains(link.References, reference) {
			link.References = append(link.References, strings.Clone(reference))
		}
	}
	return links
}
