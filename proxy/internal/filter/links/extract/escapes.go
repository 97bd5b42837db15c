package extract

import (
	"bytes"
	"html"
	"strings"
)

var punctuation = setOf("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")

func unescapeMarkdown(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return unescapeEntities(text)
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && punctuation[text[i+1]] {
			i++
		}
		decoded = append(decoded, text[i])
	}
	return unescapeEntities(decoded)
}

var inEntity = setOf("#0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")

// unescapeEntities decodes only entities that end in ";", so that a query's "&copy=1" stays as it is.
func unescapeEntities(text []byte) []byte {
	at := bytes.IndexByte(text, '&')
	if at < 0 {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for at >= 0 {
		decoded = append(decoded, text[:at]...)
		text = text[at:]
		character, length := entityAt(text)
		decoded = append(decoded, character...)
		text = text[length:]
		at = bytes.IndexByte(text, '&')
	}
	return append(decoded, text...)
}

// entityAt returns what the "&" at the start of text stands for, and the entity's length.
func entityAt(text []byte) (character string, length int) {
	switch {
	case bytes.HasPrefix(text, []byte("&lt;")):
		return "<", len("&lt;")
	case bytes.HasPrefix(text, []byte("&gt;")):
		return ">", len("&gt;")
	case bytes.HasPrefix(text, []byte("&amp;")):
		return "&", len("&amp;")
	case bytes.HasPrefix(text, []byte("&quot;")):
		return `"`, len("&quot;")
	}
	end := inEntity.skip(text, 1)
	if bytes.HasPrefix(text[end:], []byte(";")) {
		// A ";" that is left over shows that only the start of the name was an entity.
		character = html.UnescapeString(string(text[:end+1]))
		if character == ";" || !strings.HasSuffix(character, ";") {
			return character, end + 1
		}
	}
	return "&", 1
}
