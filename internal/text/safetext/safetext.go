// Package safetext keeps text from outside from becoming anything but text.
package safetext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fetchgate/fetchgate/internal/text/hint"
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

// Error is [Line] for an error, and adds a line for its hint if it has one.
func Error(err error) string {
	message := Line(err.Error())
	if advice := hint.Of(err); advice != "" {
		message += "\nhint: " + Line(advice)
	}
	return message
}

// A Printer shows the user a message, as [Error] writes it. It formats as [fmt.Errorf] does,
// so an error that is given for %w keeps its hint.
type Printer func(format string, args ...any)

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

// Code makes s a Markdown code span. Escapes would not do: GitHub finds
// mentions, issue numbers and bare URLs after it has removed them.
func Code(s string) string {
	s = Line(s)
	longest, run := 0, 0
	for _, c := range []byte(s) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	if longest > 0 || s == "" {
		s = " " + s + " "
	}
	fence := strings.Repeat("`", longest+1)
	return fence + s + fence
}

// Cell is Code for a table, where renderers disagree on how to escape a pipe.
func Cell(s string) string { return Code(strings.ReplaceAll(s, "|", `\x7c`)) }

var plainWord = regexp.MustCompile(`^[\w./@:+-]+$`)

// ShellWord quotes s, if need be, so that a shell reads it as one word.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// IsASCII reports whether text has no byte above 127.
func IsASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
