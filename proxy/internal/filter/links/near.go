package links

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

const (
	// maxCompared bounds the work that a refusal can cause.
	maxCompared = 20_000
	// maxTypoBytes is how many bytes in a row may differ between URLs that are nearly the same.
	maxTypoBytes = 3
	// pathBytesPerTypoByte keeps short URLs, of which any two differ little, from being near.
	pathBytesPerTypoByte = 5
	unrelated            = maxTypoBytes + 1
)

// nearest returns a known URL that differs from url by what looks like a typo, or "".
func (m *memory) nearest(url weburl.URL) weburl.URL {
	m.mu.Lock()
	defer m.mu.Unlock()
	var best weburl.URL
	bestDifference := unrelated
	for known := range m.newestFirst {
		if d := difference(url, known); d < bestDifference {
			best = known
			bestDifference = d
		}
	}
	return best
}

// newestFirst yields the latest links, and then start URLs. The lock must be held.
func (m *memory) newestFirst(yield func(weburl.URL) bool) {
	compared := 0
	for l := m.ring.older; l != &m.ring && compared < maxCompared; l = l.older {
		compared++
		if !yield(l.url) {
			return
		}
	}
	for _, s := range m.starts {
		compared++
		if compared > 2*maxCompared || !yield(s.url) {
			return
		}
	}
}

// samePage returns a known URL that surely means the same page as url, or "". A typo such
// as /story/2 for /story/1 does not, and following it would pass one page off as another.
// The lock must be held.
func (m *memory) samePage(url weburl.URL) weburl.URL {
	address := hostAndPath(url)
	query := meaningfulQuery(url)
	var inOtherCase weburl.URL
	for known := range m.newestFirst {
		knownAddress := hostAndPath(known)
		if !strings.EqualFold(knownAddress, address) || !slices.Equal(meaningfulQuery(known), query) {
			continue
		}
		if knownAddress == address {
			return known
		}
		inOtherCase = cmp.Or(inOtherCase, known)
	}
	return inOtherCase
}

// trackers are the parameters, besides utm_*, that say only where a visitor came from.
var trackers = []string{"fbclid", "gclid", "mc_cid", "mc_eid", "msclkid", "ref_src"}

// meaningfulQuery returns the parameters that choose a page, sorted.
func meaningfulQuery(url weburl.URL) []string {
	_, query, _ := strings.Cut(string(url.Canonical()), "?")
	var parameters []string
	// A model that reads a page's markup may copy its entities.
	for parameter := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		name, _, _ := strings.Cut(parameter, "=")
		if parameter != "" && !strings.HasPrefix(name, "utm_") && !slices.Contains(trackers, name) {
			parameters = append(parameters, parameter)
		}
	}
	slices.Sort(parameters)
	return parameters
}

// difference is 0 for URLs that differ only in "www.", a trailing slash or index.html, letter
// case or the query. Otherwise it is the length of the part in which they differ, if that
// is small enough for a typo.
func difference(first, second weburl.URL) int {
	a := hostAndPath(first)
	b := hostAndPath(second)
	if strings.EqualFold(a, b) {
		return 0
	}
	hostA, pathA, _ := strings.Cut(a, "/")
	hostB, pathB, _ := strings.Cut(b, "/")
	allowed := min(len(pathA), len(pathB)) / pathBytesPerTypoByte
	if hostA != hostB {
		// Different sites have short names and like paths.
		allowed = min(allowed, 1)
	}
	if differing := differingBytes(a, b); differing <= allowed {
		return differing
	}
	return unrelated
}

// hostAndPath returns those parts of a URL, without "www." and a final slash or index.html.
func hostAndPath(url weburl.URL) string {
	text := strings.TrimPrefix(strings.TrimPrefix(string(url), "https://"), "www.")
	text, _, _ = strings.Cut(text, "?")
	return strings.TrimSuffix(strings.TrimSuffix(text, "/index.html"), "/")
}

func differingBytes(longer, shorter string) int {
	if len(longer) < len(shorter) {
		return differingBytes(shorter, longer)
	}
	if len(longer)-len(shorter) > maxTypoBytes {
		return len(longer)
	}
	prefix := 0
	for prefix < len(shorter) && longer[prefix] == shorter[prefix] {
		prefix++
	}
	suffix := 0
	for prefix+suffix < len(shorter) && longer[len(longer)-1-suffix] == shorter[len(shorter)-1-suffix] {
		suffix++
	}
	return len(longer) - prefix - suffix
}

// describeMiss explains a refusal to the operator. The log holds no queries, so it
// only says whether they differ.
func describeMiss(url, near weburl.URL) string {
	const unknown = "no page that this role has read links to this URL, " +
		"or it is too many links from a start URL"
	if near == "" {
		return unknown
	}
	nearPath, nearQuery, _ := strings.Cut(string(near), "?")
	_, query, _ := strings.Cut(string(url), "?")
	detail := unknown + "; it is nearly " + nearPath
	switch {
	case query == nearQuery:
		return detail
	case nearQuery == "":
		return detail + ", which has no query"
	}
	return detail + ", which has another query"
}
