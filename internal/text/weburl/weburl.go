// Package weburl resolves links as a browser does, and says when two are the same URL.
package weburl

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

// MaxBytes is the length of the longest URL that is taken.
const MaxBytes = 4 << 10

const scheme = "https://"

// A URL is an https URL in the form that a browser would ask for, without a user,
// a fragment, a default port or an empty query. The zero value is no URL.
type URL string

// Authority returns the host, with the port unless that is 443.
func (u URL) Authority() string {
	rest := string(u[len(scheme):])
	return rest[:strings.IndexByte(rest, '/')]
}

// RequestURI returns the path and the query.
func (u URL) RequestURI() string { return string(u[len(scheme)+len(u.Authority()):]) }

// Parse reads an absolute http or https URL.
func Parse(text string) (URL, bool) { return URL("").Resolve(text) }

// Resolve returns where a link on the page at u leads, with https in place of http.
// It fails for other schemes, and for a URL with a user, which the proxy refuses.
func (u URL) Resolve(link string) (URL, bool) {
	link, _, hasFragment := strings.Cut(link, "#")
	if len(link) > MaxBytes {
		return "", false
	}
	resolved, ok := u.resolvePlain(link)
	if !ok {
		if hasFragment {
			link += "#" // Spaces before a fragment are part of the URL.
		}
		resolved, ok = u.resolveAny(link)
	}
	if !ok || len(resolved) > MaxBytes {
		return "", false
	}
	return resolved, true
}

// resolveAny follows the whole URL Standard.
func (u URL) resolveAny(link string) (URL, bool) {
	var parsed *whatwg.Url
	var err error
	link = escapeInvalidUTF8(link)
	if u == "" {
		parsed, err = whatwg.Parse(link)
	} else {
		parsed, err = whatwg.ParseRef(string(u), link)
	}
	if err != nil || parsed.Scheme() != "https" && parsed.Scheme() != "http" {
		return "", false
	}
	if parsed.Username() != "" || parsed.Password() != "" {
		return "", false
	}
	// The proxy drops a request's final dot, so a link that kept it could never be fetched.
	authority := strings.TrimSuffix(parsed.Hostname(), ".")
	if authority == "" || strings.HasSuffix(authority, ".") {
		return "", false
	}
	if port := parsed.Port(); port != "" && port != "443" {
		authority += ":" + port
	}
	return URL(scheme + authority + parsed.Pathname() + parsed.Search()), true
}

// escapeInvalidUTF8 keeps the bytes of a Location in a legacy character set, as browsers
// and curl do. The parser would replace them.
func escapeInvalidUTF8(link string) string {
	if utf8.ValidString(link) {
		return link
	}
	var escaped strings.Builder
	for _, c := range []byte(link) {
		if c < utf8.RuneSelf {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// A class says what escaping a byte of a path or a query does to its meaning.
type class uint8

const (
	escaped    class = iota // A URL may hold it only escaped, so both forms mean the same.
	unreserved              // Both forms mean the same (RFC 3986, section 2.3).
	reserved                // Its two forms may mean different things.
)

var classes = func() (table [256]class) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~" {
		table[c] = unreserved
	}
	for _, c := range "/?:@!$&'()*+,;=" {
		table[c] = reserved
	}
	return table
}()

// A Key is equal for two URLs if they are the same URL. It is a hash, so that the
// log can hold it without holding a query.
type Key [16]byte

// String returns the form that the log has.
func (k Key) String() string { return base64.RawURLEncoding.EncodeToString(k[:]) }

// Key ignores percent-encoding that changes no meaning.
func (u URL) Key() Key {
	target := u.RequestURI()
	unchanged := 0
	for unchanged < len(target) && classes[target[unchanged]] != escaped {
		unchanged++
	}
	normal := append(make([]byte, 0, 256), u[:len(u)-len(target)+unchanged]...)
	normal = appendCanonical(normal, target[unchanged:])
	sum := sha256.Sum256(normal)
	return Key(sum[:len(Key{})])
}

func escapeAt(text string, i int) (byte, bool) {
	if text[i] != '%' || i+2 >= len(text) {
		return 0, false
	}
	var decoded [1]byte
	_, err := hex.Decode(decoded[:], []byte(text[i+1:i+3]))
	return decoded[0], err == nil
}

// Canonical returns the one spelling that all URLs with u's key share, so that
// whoever spelt u can say nothing by the choice of escapes.
func (u URL) Canonical() URL {
	return URL(appendCanonical([]byte(scheme+u.Authority()), u.RequestURI()))
}

// appendCanonical appends a request target, or the end of one, in its canonical spelling.
func appendCanonical(normal []byte, target string) []byte {
	for i := 0; i < len(target); i++ {
		c := target[i]
		decoded, isEscape := escapeAt(target, i)
		if isEscape {
			c = decoded
			i += 2
		}
		if classes[c] == unreserved || classes[c] == reserved && !isEscape {
			normal = append(normal, c)
		} else {
			const digits = "0123456789ABCDEF"
			normal = append(normal, '%', digits[c>>4], digits[c&15])
		}
	}
	return normal
}
