// Package credential reads the values of secrets and the tokens of roles. The proxy uses
// them, and run keeps them from its command.
package credential

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	// PlaceholderMark comes before the secret's name in every placeholder.
	PlaceholderMark = "fetchgate-placeholder-"
	// MinValueBytes is the least length of a value. A shorter one would be found in replies by chance.
	MinValueBytes = 8
	maxValueBytes = 16 << 10
	maxFileMiB    = 1
)

// Placeholder returns what a client sends in place of a secret.
func Placeholder(s policy.Secret) string { return s.Prefix + PlaceholderMark + s.Name }

// Describe names a secret in a message. A name with lower-case letters is left out,
// since it may be a value that a shell has expanded by mistake.
func Describe(s policy.Secret) string {
	if strings.ContainsFunc(s.Name, unicode.IsLower) {
		return s.Position + ": the secret"
	}
	return s.Position + ": the secret " + s.Name
}

// Read returns a secret's value, or "" if its variable or file is missing or empty.
// An error never holds the value, nor the file's name, which could be it.
func Read(s policy.Secret) (string, error) {
	value, err := ReadUnchecked(s)
	return Check(s, value, err)
}

// Check returns a value that was read, unless that gave readErr or it could not be sent in a header.
func Check(s policy.Secret, value string, readErr error) (string, error) {
	if readErr != nil {
		return "", hint.Add(fmt.Errorf("%s has a file that cannot be read: %w", Describe(s), readErr),
			"give a regular file that fetchgate's user may read")
	}
	fault := ""
	switch {
	case value == "":
	case len(value) < MinValueBytes:
		fault = "is shorter than 8 bytes"
	case len(value) > maxValueBytes:
		fault = "is longer than 16 KiB"
	case strings.ContainsFunc(value, unicode.IsControl):
		fault = "has a line break or a control character"
	case strings.Contains(s.Prefix, value):
		return "", hint.Add(fmt.Errorf("%s has its value in its prefix, which clients see", Describe(s)),
			"write only what all keys of its kind start with, such as sk-")
	}
	if fault != "" {
		return "", hint.Add(fmt.Errorf("%s has a value that %s", Describe(s), fault),
			"give the credential alone, on one line of UTF-8")
	}
	return value, nil
}

// ReadUnchecked is like [Read], but also returns a value that could not be sent.
func ReadUnchecked(s policy.Secret) (string, error) {
	if s.File == "" {
		return trim(os.Getenv(s.Name)), nil
	}
	return ReadFile(s.File)
}

// IsSet reports whether a variable holds a value.
func IsSet(variable string) bool { return trim(os.Getenv(variable)) != "" }

// trim also drops the byte order mark of a variable that was set from a file. A variable is
// not decoded, since run must know its value by the same bytes wherever else it stands.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, file.BOM)) }

// ReadFile returns the value in a secret's file, or "" if it is missing. An error lacks its name.
func ReadFile(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > 2*maxValueBytes) {
		return "", errors.New("it is not a small regular file")
	}
	if err != nil {
		return "", file.WithoutPath(err)
	}
	text, err := file.ReadText(path, maxFileMiB)
	return trim(string(text)), errors.Unwrap(err)
}

// Forms returns every form in which the proxy sends a value: plain, and in a Basic login.
func Forms(s policy.Secret, value string) []string {
	if value == "" {
		return nil
	}
	return []string{value, EncodeLogin(value, ""), EncodeLogin(s.User, value)}
}

// EncodeLogin returns a user and password as a Basic login has them.
func EncodeLogin(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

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
