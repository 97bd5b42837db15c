package weburl

import "strings"

// resolvePlain takes the links that need no change, which are nearly all. It is
// many times faster than resolveAny, and must agree with it.
func (u URL) resolvePlain(link string) (URL, bool) {
	if rest, hasHost := u.cutBeforeHost(link); hasHost {
		end := strings.IndexByte(rest, '/')
		if end < 0 {
			end = len(rest)
			rest += "/"
		}
		if !isPlainHost(rest[:end]) || !isPlainTarget(rest[end:]) {
			return "", false
		}
		return URL(scheme + rest), true
	}
	if u == "" || link == "" || !isPlainTarget(link) {
		return "", false
	}
	if link[0] == '/' {
		return URL(scheme + u.Authority() + link), true
	}
	page, _, _ := strings.Cut(string(u), "?")
	if link[0] == '?' {
		return URL(page + link), true
	}
	path, _, _ := strings.Cut(link, "?")
	mayHaveScheme := strings.Contains(path, ":")
	if mayHaveScheme {
		return "", false
	}
	return URL(page[:strings.LastIndexByte(page, '/')+1] + link), true
}

func (u URL) cutBeforeHost(link string) (rest string, found bool) {
	if rest, found := strings.CutPrefix(link, scheme); found {
		return rest, true
	}
	if u != "" && strings.HasPrefix(link, "//") {
		return link[len("//"):], true
	}
	return strings.CutPrefix(link, "http://")
}

// isPlainHost leaves out whatever could be a number, or needs IDNA's checks.
func isPlainHost(host string) bool {
	lastLabel := 0
	for i := range len(host) {
		switch c := host[i]; {
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
		case c == '.':
			lastLabel = i + 1
		case c != '-' || strings.HasSuffix(host[:i], "xn-"):
			return false
		}
	}
	return lastLabel < len(host) && host[lastLabel] >= 'a'
}

// isPlainTarget leaves out dot segments, an empty query, and bytes that need escaping.
func isPlainTarget(target string) bool {
	for i := range len(target) {
		c := target[i]
		if isAlwaysPlain[c] {
			continue
		}
		mayBeDot := c == '.' || strings.HasPrefix(target[i:], "%2")
		startsSegment := i == 0 || target[i-1] == '/'
		if c != '.' && c != '%' || startsSegment && mayBeDot {
			return false
		}
	}
	return !strings.HasSuffix(target, "?")
}

var isAlwaysPlain = func() (table [256]bool) {
	for c := range table {
		table[c] = classes[c] != escaped && c != '.' && c != '\''
	}
	return table
}()
