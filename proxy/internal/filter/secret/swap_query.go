package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// A query is a URI whose query has been cut at each &, and at nothing else, since
// only some origins end a value at a semicolon.
type query struct {
	path    string
	pairs   []string
	sources map[int]*source // of the pairs that are swapped, by their index
}

// parseQuery finds the pairs that have a secret's own key and its placeholder. A key must be
// spelt as in the policy and come once, since origins differ in which of two they read.
func (g *grant) parseQuery(uri string) query {
	path, text, _ := strings.Cut(uri, "?")
	q := query{path: path}
	for _, s := range g.sources {
		if s.countKeyIn(uri) != 1 {
			continue
		}
		if q.pairs == nil {
			q.pairs = strings.Split(text, "&")
			q.sources = map[int]*source{}
		}
		if i := slices.IndexFunc(q.pairs, func(pair string) bool { return g.logsIn(s, pair) }); i >= 0 {
			q.sources[i] = s
		}
	}
	return q
}

// countKeyIn returns how many keys of a URI's query some origin would take for the secret's.
func (s *source) countKeyIn(uri string) int {
	if s.Query == "" {
		return 0
	}
	own := weburl.FoldQueryKey(s.Query)
	count := 0
	for key := range weburl.QueryKeys(uri) {
		if key == own {
			count++
		}
	}
	return count
}

// logsIn also takes a masked value for the placeholder, unless that could be another secret's.
// Origins repeat the query in redirects and in links to the next page, which clients follow.
func (g *grant) logsIn(s *source, pair string) bool {
	escaped, hasKey := strings.CutPrefix(pair, s.Query+"=")
	value, err := url.QueryUnescape(escaped)
	if !hasKey || err != nil {
		return false
	}
	sharesKey := func(other *source) bool { return other != s && other.Query == s.Query }
	return s.hasPlaceholder(value) || s.hasMask(value) && !slices.ContainsFunc(g.sources, sharesKey)
}

// hasMask reports whether text has as many stars as an echo of the value gets. Other stars, as
// in a page's example or a redacted log, are not meant to log in.
func (s *source) hasMask(text string) bool {
	isStars := text != "" && strings.Trim(text, "*") == ""
	return isStars && len(s.value) <= len(text) && len(text) <= len(escapeValue(s.value))
}

// logins returns the secrets that are swapped, in the order of their pairs.
func (q query) logins() []*source {
	var all []*source
	for i := range q.pairs {
		if s := q.sources[i]; s != nil {
			all = append(all, s)
		}
	}
	return all
}

// rest returns the URI without the pairs that are swapped.
func (q query) rest() string {
	var kept []string
	for i, pair := range q.pairs {
		if q.sources[i] == nil {
			kept = append(kept, pair)
		}
	}
	return q.path + "?" + strings.Join(kept, "&")
}

// swapped returns the URI for the origin.
func (q query) swapped() string {
	pairs := slices.Clone(q.pairs)
	for i, s := range q.sources {
		pairs[i] = s.Query + "=" + escapeValue(s.value)
	}
	return q.path + "?" + strings.Join(pairs, "&")
}

// escapeValue writes a space as %20, since not every origin reads + as one.
func escapeValue(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// unswappedURI returns the part of a request's target in which no placeholder is swapped.
// g may be nil.
func (g *grant) unswappedURI(target string) string {
	if g == nil {
		return target
	}
	uri, _, _ := strings.Cut(target, "#")
	if q := g.parseQuery(uri); len(q.sources) > 0 {
		return q.rest() + target[len(uri):]
	}
	return target
}

// swapQuery gives the origin the values in place of the placeholders, and returns the secrets'
// names. Later filters see the query without those pairs, as if the login were in a header.
func (g *grant) swapQuery(r *forward.Outgoing) ([]string, error) {
	q := g.parseQuery(r.URI)
	var used []string
	for _, s := range q.logins() {
		if s.value == "" {
			return nil, s.missing()
		}
		used = append(used, s.Name)
	}
	if len(used) > 0 {
		r.URI = q.rest()
		r.SecretURI = q.swapped()
	}
	return used, nil
}
