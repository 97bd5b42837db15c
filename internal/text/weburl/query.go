package weburl

import (
	"iter"
	"net/url"
	"strings"
)

// QueryKeys yields the keys of a URL's query in lower case, each as some origin might read it.
func QueryKeys(uri string) iter.Seq[string] {
	_, query, _ := strings.Cut(uri, "?")
	return func(yield func(string) bool) {
		for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
			if !yield(FoldQueryKey(pair)) {
				return
			}
		}
	}
}

var phpSeparators = strings.NewReplacer(".", "_", " ", "_")

// FoldQueryKey returns the key of one pair of a query, as [QueryKeys] yields it.
func FoldQueryKey(pair string) string {
	key, _, _ := strings.Cut(pair, "=")
	// A stray % further on must not hide the start of a key, since lenient decoders keep it.
	decoded, err := url.QueryUnescape(key)
	if err != nil {
		decoded, _ = url.QueryUnescape(beforeStrayPercent(key))
	}
	// PHP and Rails read key[] as key, Express reads [key] so, and PHP ends a key at a NUL.
	key = strings.TrimLeft(strings.ToLower(strings.TrimSpace(decoded)), "[]")
	if end := strings.IndexAny(key, "[]#\x00"); end >= 0 {
		key = key[:end]
	}
	// Google reads $key as key, and PHP reads a dot or a space as _.
	return phpSeparators.Replace(strings.TrimPrefix(key, "$"))
}

// beforeStrayPercent returns text up to its first % that starts no escape.
func beforeStrayPercent(text string) string {
	for i := range len(text) {
		if text[i] != '%' {
			continue
		}
		if _, err := url.PathUnescape(text[i:min(i+len("%00"), len(text))]); err != nil {
			return text[:i]
		}
	}
	return text
}
