package weburl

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
