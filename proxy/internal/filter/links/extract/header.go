package extract

import (
	"bytes"
	"net/http"
	"regexp"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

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
