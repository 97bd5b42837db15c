package safetext

import "unicode/utf8"

// IsASCII reports whether text has no byte above 127.
func IsASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
