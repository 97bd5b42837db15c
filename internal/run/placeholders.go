package run

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
)

// withPlaceholders returns text with placeholders for the role's own secrets.
func (h Secrets) withPlaceholders(text string) string {
	for _, s := range h.own {
		text = s.replaceIn(text)
	}
	return text
}

// base64Word matches what could be a Basic login.
var base64Word = regexp.MustCompile(`[A-Za-z0-9+/]{11,}={0,2}`)

// replaceIn puts the placeholder wherever text has the value: plain, escaped as in a
// URL, or in a Basic login under any name.
func (s heldSecret) replaceIn(text string) string {
	if s.value == "" {
		return text
	}
	placeholder := credential.Placeholder(s.Name)
	text = base64Word.ReplaceAllStringFunc(text, func(word string) string {
		login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(word, "="))
		if err != nil || !strings.Contains(string(login), s.value) {
			return word
		}
		replaced := strings.ReplaceAll(string(login), s.value, placeholder)
		return base64.StdEncoding.EncodeToString([]byte(replaced))
	})

	pairs := []string{
		url.QueryEscape(s.value), placeholder,
		url.PathEscape(s.value), placeholder,
		url.User(s.value).String(), placeholder,
	}
	// These also find a login that has other letters directly before it.
	replacements := credential.Forms(s.Secret, placeholder)
	for i, form := range credential.Forms(s.Secret, s.value) {
		pairs = append(pairs, form, replacements[i])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
