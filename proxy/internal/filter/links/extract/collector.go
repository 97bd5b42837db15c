package extract

import (
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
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

// A scope is what the links in one part of a page are resolved against.
type scope struct {
	base weburl.URL
	// queries is the character set in which a browser sends the links' queries.
	queries characterSet
}

func (s *scope) resolve(reference string) (weburl.URL, bool) {
	return s.base.Resolve(s.queries.encodeQuery(reference))
}

// A candidate is a link as it is written.
type candidate struct {
	reference string
	scope     *scope
}

// A collector gathers candidates. They are resolved at the end, since a base element
// also applies to the links before it.
type collector struct {
	scope      *scope // It applies to what is added next.
	candidates []candidate
	refresh    *candidate
	// These count the work so far, including that which has added nothing.
	attempts int
	bytes    int
}

func (c *collector) isFull() bool {
	return c.attempts >= maxCandidates || c.bytes >= maxCandidateBytes
}

func (c *collector) charge(bytes int) {
	c.attempts++
	c.bytes += bytes
}

func (c *collector) add(link []byte) { c.addIn(c.scope, link) }

func (c *collector) addIn(s *scope, link []byte) {
	if len(link) == 0 || len(link) > weburl.MaxBytes || link[0] == '#' || c.isFull() {
		return
	}
	c.charge(len(link))
	c.candidates = append(c.candidates, candidate{string(link), s})
}

// addWritten adds a link that has escapes. Decoding is work even if it adds nothing.
func (c *collector) addWritten(link []byte, decode func([]byte) []byte) {
	if len(link) > 2*weburl.MaxBytes {
		return
	}
	before := c.attempts
	c.add(decode(link))
	c.attempts = before + 1
}

func (c *collector) resolve() Found {
	found := Found{Base: c.scope.base}
	if c.refresh != nil {
		found.Refresh, _ = c.refresh.scope.resolve(c.refresh.reference) // It is zero if invalid.
	}
	found.Links = make([]Link, 0, min(len(c.candidates), MaxLinks))
	indexes := make(map[weburl.Key]int, cap(found.Links))
	// A short link can be as long as the base once it is resolved.
	resolvedBytes := 0
	for _, written := range c.candidates {
		if len(found.Links) == MaxLinks || resolvedBytes > 2*maxCandidateBytes {
			break
		}
		url, ok := written.scope.resolve(written.reference)
		resolvedBytes += max(len(url), len(written.scope.base))
		if !ok {
			continue
		}
		key := url.Key()
		index, isKnown := indexes[key]
		if !isKnown {
			index = len(found.Links)
			indexes[key] = index
			found.Links = append(found.Links, Link{URL: url, Key: key})
		}
		found.Links[index].addReference(written.reference)
	}
	return found
}

func (l *Link) addReference(reference string) {
	if len(l.References) < maxReferences && !slices.Contains(l.References, reference) {
		l.References = append(l.References, reference)
	}
}

// isRelative may be wrong for other schemes than the web's, whose links are dropped anyway.
func (c candidate) isRelative() bool {
	return !strings.HasPrefix(c.reference, "https://") && !strings.HasPrefix(c.reference, "http://")
}
