package extract

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

var endsWord = blanksAnd("<>")

// scanJSON takes the strings that are a URL or a path, and the links in other strings.
// It reads only the strings, so a page that was cut short still has links.
func (c *collector) scanJSON(page []byte) {
	var buffer []byte
	for !c.isFull() {
		var quoted []byte
		quoted, page = nextString(page)
		if quoted == nil {
			return
		}
		text := quoted[1 : len(quoted)-1]
		if bytes.IndexByte(text, '\\') >= 0 {
			// What is invalid is replaced or left out, which is all that the error would say.
			buffer, _ = jsontext.AppendUnquote(buffer[:0], quoted)
			text = buffer
		}
		if bytes.IndexByte(text, '/') < 0 {
			continue
		}
		isLink := text[0] == '/' || startsAsWebURL(text)
		if isLink && endsWord.find(text, 0) == len(text) {
			c.add(text)
		} else {
			c.scanText(text)
		}
	}
}

// nextString returns the first string with its quotes, or nil.
func nextString(text []byte) (quoted, rest []byte) {
	start := bytes.IndexByte(text, '"')
	if start < 0 {
		return nil, nil
	}
	for end := start + 1; ; {
		length := bytes.IndexByte(text[end:], '"')
		if length < 0 {
			return nil, nil
		}
		end += length + 1
		backslashes := 0
		for text[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return text[start:end], text[end:]
		}
	}
}
