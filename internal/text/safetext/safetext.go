// Package safetext keeps text from outside from becoming anything but text.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes s safe on one line of a terminal or a CI log: controls, direction
// marks and bad bytes become visible escapes.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if Hidden(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	// GitHub's runner obeys this older command form anywhere in a line.
	return strings.ReplaceAll(b.String(), "##[", `##\x5b`)
}

// Hidden reports whether r has no glyph of its own, or may move or restyle
// other text.
func Hidden(r rune) bool { return !unicode.IsGraphic(r) }

// Error is Line for a message that may end in a "hint:" line.
func Error(err error) string {
	cause, hint, ok := strings.Cut(err.Error(), "\nhint: ")
	if !ok {
		return Line(cause)
	}
	return Line(cause) + "\nhint: " + Line(hint)
}

// Cut shortens s to at most n bytes without splitting a character.
func Cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}
