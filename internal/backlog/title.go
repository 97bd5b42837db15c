package backlog

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const tokenWords = 6

var stopwords = strings.Fields(`the a an is are of to and or on in for with this that it as be too very page site
	content but so when where why how you your i we our my a2 yours guide intro introduction howto tutorial`)

// token is the same however a title's accents are encoded.
func token(title string) string { return tokenAsTyped(norm.NFC.String(title)) }

// tokenAsTyped reduces a title to what its rewordings share. Stored fingerprints
// depend on it, so it must not change.
func tokenAsTyped(title string) string {
	lower := strings.ToLower(strings.ReplaceAll(title, "İ", "i\u0307")) // as Ruby lower-cases it
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	var words []string
	for word := range strings.FieldsFuncSeq(lower, isSeparator) {
		if len(words) < tokenWords && !slices.Contains(stopwords, word) {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		words = unicodeWords(lower)
	}
	if len(words) == 0 {
		return strings.TrimSpace(lower)
	}
	return strings.Join(words, "-")
}

func unicodeWords(s string) []string {
	base := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
	words := strings.FieldsFunc(s, func(r rune) bool { return !base(r) && !unicode.IsMark(r) })
	// Emoji leave marks behind that are no words.
	return slices.DeleteFunc(words, func(w string) bool { return !strings.ContainsFunc(w, base) })
}

// fingerprints returns those that a backlog may hold for a title, as typed and in each form.
func fingerprints(title string) []string {
	return []string{fingerprint(title), fingerprint(norm.NFC.String(title)), fingerprint(norm.NFD.String(title))}
}

func fingerprint(title string) string {
	sum := sha1.Sum([]byte("wire|wire|" + tokenAsTyped(title)))
	return hex.EncodeToString(sum[:6])
}
