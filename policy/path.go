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

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// maxDecodings is how many layers of percent-encoding are looked through.
const maxDecodings = 4

// encodedSlash stands for %2F in a decoded path, since only some origins end a
// segment there. It is a control character, so no path that is read has its own.
const encodedSlash = "\x00"

var stars = regexp.MustCompile(`\*+|[^*]+`)

func parsePathPattern(s string) (*regexp.Regexp, error) {
	switch readings, ok := readPath(s); {
	case !strings.HasPrefix(s, "/"):
		return nil, hint.Add(fmt.Errorf("the path %q does not start with /", s), "write it like /blog/**")
	case strings.ContainsAny(s, "?#") || strings.ContainsFunc(s, isBlankOrControl):
		return nil, hint.Add(fmt.Errorf("the path %q has ?, # or white space", s),
			"the query is ignored; give each path its own item, and write a space as %20")
	case !ok || hasEncodedSlash(readings) || strings.Contains(s, "***") || strings.Contains(s, "//"):
		return nil, hint.Add(fmt.Errorf("the path %q could never match", s),
			"remove dot segments, ;, \\, //, ***, encoded slashes and stray %")
	}
	var expr strings.Builder
	previous := ""
	for segment := range strings.SplitSeq(s[1:], "/") {
		// npm asks for /@acme/ui as /@acme%2fui, which /@acme/** must match. Any other
		// slash must be plain, or an origin that does not decode it would see other segments.
		if isScope(previous) && strings.HasPrefix(segment, "**") {
			expr.WriteString("[/" + encodedSlash + "]")
		} else {
			expr.WriteString("/")
		}
		expr.WriteString(stars.ReplaceAllStringFunc(segment, partExpr))
		previous = segment
	}
	return regexp.Compile("^" + expr.String() + "$")
}

// parseNearPaths matches what a lenient origin might serve as a pattern's paths: those in another
// letter case, with an extension, or with more segments.
func parseNearPaths(s string) (*regexp.Regexp, error) {
	exact, err := parsePathPattern(s)
	if err != nil {
		return nil, err
	}
	expr := exact.String()
	for _, end := range []string{"$", "/.*", "/"} {
		expr = strings.TrimSuffix(expr, end)
	}
	return regexp.Compile("(?i)" + expr + "(?:[/. ].*)?$")
}

// isScope reports whether a segment of a pattern is one scope of npm.
func isScope(segment string) bool {
	return strings.HasPrefix(unescape(segment), "@") && !strings.Contains(segment, "*")
}

// partExpr returns the regular expression for a run of stars, or for the text between two.
func partExpr(part string) string {
	switch part {
	case "*":
		return "[^/" + encodedSlash + "]*"
	case "**":
		return ".*"
	}
	return regexp.QuoteMeta(unescape(part))
}

var (
	escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// oddForm finds what some origins resolve to another path: a parameter, a backslash, a %u
	// escape, or a dot segment, also with the trailing dots and spaces that Windows drops.
	oddForm = regexp.MustCompile(`[;\\]|%[uU][0-9a-fA-F]{4}|/[ .]*\.[ .]*(?:[/?#]|$)`)
	slashes = regexp.MustCompile(`//+`)
)

// readPath returns every way in which an origin might read a path: decoded once
// or more, with slashes merged, or cut at a decoded ? or #. It fails for a path
// that an origin might resolve to somewhere else.
func readPath(raw string) (readings []string, ok bool) {
	_, err := url.PathUnescape(raw)
	if err != nil || raw == "" || strings.Contains(raw, encodedSlash) {
		return nil, false
	}
	encoded := raw
	for range maxDecodings {
		if strings.Contains(encoded, "%00") {
			return nil, false // Decoded, it would pass for an encoded slash.
		}
		path := decodeOnce(encoded)
		// Some servers turn full-width dots and slashes into plain ones.
		folded := norm.NFKC.String(path)
		if !utf8.ValidString(path) || strings.ContainsFunc(withPlainSlashes(path), unicode.IsControl) ||
			oddForm.MatchString(withPlainSlashes(folded)) ||
			strings.Count(folded, "/") != strings.Count(raw, "/") {
			return nil, false
		}
		readings = append(readings, path, mergeSlashes(path))
		if end := strings.IndexAny(path, "?#"); end >= 0 {
			readings = append(readings, path[:end], mergeSlashes(path[:end]))
		}
		if !escape.MatchString(folded) {
			return slices.Compact(readings), true
		}
		encoded = folded
	}
	return nil, false
}

// decodeOnce removes one layer of percent-encoding, and marks the slashes that it finds there.
func decodeOnce(path string) string {
	return escape.ReplaceAllStringFunc(path, func(code string) string {
		if strings.EqualFold(code, "%2f") {
			return encodedSlash
		}
		return unescape(code)
	})
}

func withPlainSlashes(path string) string {
	return strings.ReplaceAll(path, encodedSlash, "/")
}

func mergeSlashes(path string) string {
	return slashes.ReplaceAllString(withPlainSlashes(path), "/")
}

func hasEncodedSlash(readings []string) bool {
	return slices.ContainsFunc(readings, func(path string) bool {
		return strings.Contains(path, encodedSlash)
	})
}
