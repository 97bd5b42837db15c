package secret

import (
	"bytes"
	"cmp"
	"html"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping is one way to write a character as several.
type escaping struct {
	mark byte // starts each escape
	// undo appends the meaning of the escape at the start of text to plain. The size is
	// that of the escape, or 0 if there is none.
	undo func(plain, text []byte) (longer []byte, size int)
}

var (
	backslashes = escaping{'\\', undoBackslash}
	entities    = escaping{'&', undoEntity}
	percents    = escaping{'%', undoPercent}

	// layers are undone in turn, with a search after each, since a value may itself have
	// what looks like an escape. Each comes again, as for JSON in JSON or JSON in a URL.
	layers = []escaping{entities, backslashes, backslashes, entities, percents, backslashes, percents}
)

// An unescaped is a text without one layer of escapes.
type unescaped struct {
	text    []byte
	escapes []escape
}

// An escape has its span in the text that was given, and that of its meaning in the plain text.
type escape struct{ given, plain span }

// unescape returns no text if there is no escape. It leaves a stray mark as it is.
func (e escaping) unescape(text []byte) unescaped {
	var u unescaped
	copied := 0
	for at := 0; ; {
		offset := bytes.IndexByte(text[at:], e.mark)
		if offset < 0 {
			break
		}
		at += offset
		if u.text == nil {
			u.text = make([]byte, 0, len(text))
		}
		u.text = append(u.text, text[copied:at]...)
		copied = at
		longer, size := e.undo(u.text, text[at:])
		if size > 0 {
			u.escapes = append(u.escapes, escape{span{at, at + size}, span{len(u.text), len(longer)}})
			u.text = longer
			copied += size
		}
		at += max(size, 1)
	}
	if len(u.escapes) == 0 {
		return unescaped{}
	}
	u.text = append(u.text, text[copied:]...)
	return u
}

// source returns the part of the given text from which the byte at this offset came.
func (u unescaped) source(at int) span {
	later, _ := slices.BinarySearchFunc(u.escapes, at+1, func(e escape, at int) int {
		return cmp.Compare(e.plain.start, at)
	})
	if later > 0 {
		last := u.escapes[later-1]
		if at < last.plain.end {
			return last.given
		}
		at += last.given.end - last.plain.end
	}
	return span{at, at + 1}
}

// hexAfter reads the number that follows prefix at the start of text.
func hexAfter(text []byte, prefix string, digits int) (code rune, ok bool) {
	end := len(prefix) + digits
	if len(text) < end || string(text[:len(prefix)]) != prefix {
		return 0, false
	}
	if hexDigits.startOfLastRun(text[len(prefix):end]) > 0 {
		return 0, false
	}
	number, err := strconv.ParseUint(string(text[len(prefix):end]), 16, 16)
	return rune(number), err == nil
}

func undoPercent(plain, text []byte) ([]byte, int) {
	if code, ok := hexAfter(text, "%", 2); ok {
		return append(plain, byte(code)), len("%2F")
	}
	return plain, 0
}

// undoBackslash knows the escapes of JSON, JavaScript and Python that a value can need.
func undoBackslash(plain, text []byte) ([]byte, int) {
	if code, ok := hexAfter(text, `\x`, 2); ok {
		return append(plain, byte(code)), len(`\x2F`)
	}
	if code, ok := hexAfter(text, `\u`, 4); ok {
		const size = len(`\u002F`)
		if low, ok := hexAfter(text[size:], `\u`, 4); ok && utf16.IsSurrogate(code) {
			return utf8.AppendRune(plain, utf16.DecodeRune(code, low)), 2 * size
		}
		return utf8.AppendRune(plain, code), size
	}
	if len(text) < 2 {
		return plain, 0
	}
	switch text[1] {
	case '\\', '/', '"', '\'':
		return append(plain, text[1]), 2
	case 'n', 'r':
		return plain, 2 // APIs wrap base64 in lines, as GitHub does a file's contents.
	}
	return plain, 0
}

func undoEntity(plain, text []byte) ([]byte, int) {
	const longest = len("&#x0001F511;")
	size := bytes.IndexByte(text[:min(len(text), longest)], ';') + 1
	meaning := html.UnescapeString(string(text[:size]))
	if utf8.RuneCountInString(meaning) != 1 {
		return plain, 0
	}
	return append(plain, meaning...), size
}
