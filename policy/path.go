package policy

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxDecodings is how many layers of percent-encoding are looked through.
const maxDecodings = 4

// pathPatterns match decoded paths. Go's regexp takes linear time.
type pathPatterns []*regexp.Regexp

func (ps pathPatterns) matchAll(readings []string) bool {
	for _, path := range readings {
		if !slices.ContainsFunc(ps, func(p *regexp.Regexp) bool { return p.MatchString(path) }) {
			return false
		}
	}
	return true
}

var stars = regexp.MustCompile(`\*+|[^*]+`)

func parsePathPattern(s string) (*regexp.Regexp, error) {
	switch _, ok := readPath(s); {
	case !strings.HasPrefix(s, "/"):
		return nil, fmt.Errorf("the path %q does not start with /\nhint: write it like /blog/**", s)
	case strings.ContainsAny(s, "?#") || strings.ContainsFunc(s, isBlankOrControl):
		return nil, fmt.Errorf("the path %q has ?, # or white space\nhint: the query is ignored; give each path its own item, and write a space as %%20", s)
	case !ok || strings.Contains(s, "***") || strings.Contains(s, "//"):
		return nil, fmt.Errorf("the path %q could never match\nhint: remove dot segments, ;, \\, //, ***, encoded slashes and stray %%", s)
	}
	expr := stars.ReplaceAllStringFunc(s, func(part string) string {
		switch part {
		case "*":
			return "[^/]*"
		case "**":
			return ".*"
		}
		return regexp.QuoteMeta(unescape(part))
	})
	return regexp.Compile("^" + expr + "$")
}

var (
	escape  = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	oddForm = regexp.MustCompile(`[;\\]|%[uU][0-9a-fA-F]{4}|/[ .]*\.[ .]*(?:[/?#]|$)`) // Windows drops trailing dots and spaces
	slashes = regexp.MustCompile(`//+`)
)

// readPath returns every way in which an origin might read a path: decoded once
// or more, with slashes merged, or cut at a decoded ? or #. It fails for a path
// whose segments depend on the reader.
func readPath(raw string) (readings []string, ok bool) {
	path, err := url.PathUnescape(raw)
	if err != nil || raw == "" {
		return nil, false
	}
	for range maxDecodings {
		// Some servers turn full-width dots and slashes into plain ones.
		folded := norm.NFKC.String(path)
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) ||
			oddForm.MatchString(folded) || strings.Count(folded, "/") != strings.Count(raw, "/") {
			return nil, false
		}
		readings = append(readings, path, slashes.ReplaceAllString(path, "/"))
		if end := strings.IndexAny(path, "?#"); end >= 0 {
			readings = append(readings, path[:end], slashes.ReplaceAllString(path[:end], "/"))
		}
		if !escape.MatchString(folded) {
			return slices.Compact(readings), true
		}
		path = escape.ReplaceAllStringFunc(folded, unescape)
	}
	return nil, false
}
