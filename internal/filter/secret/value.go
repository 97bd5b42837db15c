package secret

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/internal/input"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	placeholderPrefix = "fetchgate-placeholder-"
	// A shorter value would be found in replies by chance.
	minValueBytes = 8
	maxValueBytes = 16 << 10
)

// Placeholder returns what a client sends in place of the secret with this name.
func Placeholder(name string) string { return placeholderPrefix + name }

// Describe names a secret in a message. A name with lower-case letters is left out,
// since it may be a value that a shell has expanded by mistake.
func Describe(s policy.Secret) string {
	if strings.ContainsFunc(s.Name, unicode.IsLower) {
		return s.Place + ": the secret"
	}
	return s.Place + ": the secret " + s.Name
}

// Read returns a secret's value, or "" if its variable or file is missing or empty.
// An error never holds the value, nor the file's name, which could be it.
func Read(s policy.Secret) (string, error) {
	value, err := ReadUnchecked(s)
	if err != nil {
		return "", err
	}
	fault := ""
	switch {
	case value == "":
	case len(value) < minValueBytes:
		fault = "is shorter than 8 bytes"
	case len(value) > maxValueBytes:
		fault = "is longer than 16 KiB"
	case strings.ContainsFunc(value, unicode.IsControl):
		fault = "has a line break or a control character"
	}
	if fault != "" {
		return "", fmt.Errorf("%s has a value that %s\n"+
			"hint: give the credential alone, on one line of UTF-8", Describe(s), fault)
	}
	return value, nil
}

// ReadUnchecked is like [Read], but also returns a value that could not be sent.
func ReadUnchecked(s policy.Secret) (string, error) {
	text := os.Getenv(s.Name)
	if s.File != "" {
		var err error
		if text, err = readFile(s.File); err != nil {
			return "", fmt.Errorf("%s has a file that cannot be read: %w\n"+
				"hint: give a regular file that fetchgate's user may read", Describe(s), err)
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(text, input.BOM)), nil
}

func readFile(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > 2*maxValueBytes) {
		return "", errors.New("it is not a small regular file")
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return string(data), err
}

// Forms returns every form in which the proxy sends a value: plain, and in a Basic login.
func Forms(s policy.Secret, value string) []string {
	if value == "" {
		return nil
	}
	return []string{value, encodeLogin(value, ""), encodeLogin(s.User, value)}
}

func encodeLogin(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

const (
	looksPerSecond = 500
	looksInARow    = 500
)

// A source holds a secret's value, and follows its file.
type source struct {
	policy.Secret
	placeholder string
	looks       *rate.Limiter // at its file, so that a busy proxy does not look for each request

	value string
	file  fs.FileInfo // as it was before it was last read; nil if it was missing
}

func newSource(s policy.Secret) (*source, error) {
	src := &source{Secret: s, placeholder: Placeholder(s.Name), looks: rate.NewLimiter(looksPerSecond, looksInARow)}
	return src, src.read()
}

// read leaves the secret without a value if it fails.
func (s *source) read() error {
	if s.File != "" {
		s.file, _ = os.Stat(s.File) // Read reports the error, if it matters.
	}
	value, err := Read(s.Secret)
	s.value = value
	return err
}

func (s *source) fileHasChanged() bool {
	if s.File == "" {
		return false
	}
	now, _ := os.Stat(s.File) // A missing file gives nil, as in read.
	return !input.SameVersion(now, s.file)
}
