package yamlnode

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// MaxItems is how many list items and keys a file may have.
const MaxItems = 1_000_000

const maxTextBytes = 64 << 20

// checkItems refuses a file with too many items before yaml.v3 sees it, because
// yaml.v3 takes about 200 bytes for each value and cannot be stopped halfway.
// It counts the punctuation that starts an item. Such punctuation inside a
// string counts too: only a whole parser could tell the two apart.
func checkItems(name string, data []byte) error {
	items := 0
	keyIsCounted := false // In "{a: 1, b: 2}", the "{" and the "," count the keys.
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '#':
			if i == 0 || data[i-1] <= ' ' {
				i += commentLength(data[i+1:])
			}
		case '[', '{', ',':
			items++
			keyIsCounted = data[i] != '['
		case '-', '?':
			if mayStartWithSpace(data[i+1:]) {
				items++
			}
		case ':':
			if !keyIsCounted && mayStartWithSpace(data[i+1:]) {
				items++
			}
			keyIsCounted = false
		}
		if items > MaxItems {
			line := 1 + bytes.Count(data[:i], []byte("\n"))
			return fmt.Errorf("%s:%d: the file has more than 1,000,000 items and keys", name, line)
		}
	}
	return nil
}

// mayStartWithSpace allows for the line ends beyond ASCII that yaml.v3 knows,
// U+0085, U+2028 and U+2029, by their first byte.
func mayStartWithSpace(text []byte) bool {
	return len(text) == 0 || text[0] <= ' ' || text[0] == 0xc2 || text[0] == 0xe2
}

// commentLength returns how much of the text after a "#" cannot hold items. It
// stops at a quote, because the "#" may be inside a string that ends there.
func commentLength(text []byte) int {
	end := bytes.IndexAny(text, "\"'\n\r\u0085\u2028\u2029")
	if end < 0 {
		return len(text)
	}
	return end
}

// A TextBudget bounds the text that is read from values, which aliases can
// repeat without making the file larger. The zero value is ready.
type TextBudget struct{ spent int }

// Spend counts text, and fails once there has been too much.
func (b *TextBudget) Spend(text string) error {
	b.spent += len(text)
	if b.spent > maxTextBytes {
		return errors.New("the values expand to more than 64 MiB")
	}
	return nil
}

// Shorten leaves out the middle of a long message. Both ends stay, because a
// quoted value comes between the position and the cause.
func Shorten(message string) string {
	const kept = 400
	if len(message) <= 3*kept {
		return message
	}
	head := strings.ToValidUTF8(message[:kept], "")
	tail := strings.ToValidUTF8(message[len(message)-kept:], "")
	return head + "[...]" + tail
}
