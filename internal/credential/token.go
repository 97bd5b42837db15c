package credential

import (
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
)

// ReadTokenFile returns the text of a role's token_file.
func ReadTokenFile(path string) ([]byte, error) {
	if file.Stat(path).IsSpecial() {
		return nil, &file.Error{Path: path, Err: file.ErrNotRegular}
	}
	return file.ReadText(path, maxFileMiB)
}

// ReadTokens returns the tokens that a token_file holds now.
func ReadTokens(path string) ([]string, error) {
	text, err := ReadTokenFile(path)
	return SplitTokens(text), err
}

// SplitTokens takes one token from each line. A # at the start, or after a space, begins a comment.
func SplitTokens(text []byte) []string {
	var tokens []string
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		isComment := func(word string) bool { return strings.HasPrefix(word, "#") }
		if comment := slices.IndexFunc(words, isComment); comment >= 0 {
			words = words[:comment]
		}
		if len(words) > 0 {
			tokens = append(tokens, strings.Join(words, " "))
		}
	}
	return tokens
}
