package login

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/input"
)

const (
	maxFileMiB = 1
	// settleFor is how long a file must stay the same before a token counts as removed.
	// Until then, it may be only half written.
	settleFor = time.Second
	// maxAbsence ends a token that is gone from a file which changes too often to settle.
	maxAbsence = 5 * time.Second
	// A last line without its end is taken early only if it is too long to be guessed.
	minEarlyBytes = 16
)

// A tokenFile holds the tokens of a role's token_file, and follows its changes.
type tokenFile struct {
	path string

	mu          sync.Mutex
	tokens      map[digest]bool
	seen        fs.FileInfo          // nil if the file was missing
	changedAt   time.Time            // zero once it has settled
	absentSince map[digest]time.Time // of the tokens that the unsettled file lacks
	unread      bool                 // The last try to read it failed.
}

// newTokenFile returns an error, along with a file that is still followed, if it has no token.
func newTokenFile(path string) (*tokenFile, error) {
	f := &tokenFile{path: path}
	f.seen, _ = os.Stat(path) // Reading it reports the error.
	_, err := f.replaceTokens()
	return f, err
}

// accepts looks at the file before it refuses, so that a new token works at once.
func (f *tokenFile) accepts(token digest) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.tokens[token] {
		f.addNewTokens()
	}
	return f.tokens[token]
}

func (f *tokenFile) addNewTokens() {
	now, _ := os.Stat(f.path)
	if input.SameVersion(now, f.seen) {
		return
	}
	f.seen = now
	f.changedAt = time.Now()
	text, _ := f.read() // If it is still unreadable when it has settled, that is reported.
	for token := range f.tokens {
		if _, absent := f.absentSince[token]; !absent {
			f.absentSince[token] = f.changedAt
		}
	}
	for _, token := range parseTokens(text) {
		delete(f.absentSince, token)
	}
	lastLine := bytes.LastIndexByte(text, '\n') + 1
	if len(text)-lastLine < minEarlyBytes {
		text = text[:lastLine]
	}
	for _, token := range parseTokens(text) {
		f.tokens[token] = true
	}
}

func (f *tokenFile) removeLongAbsent() (removed bool) {
	for token, since := range f.absentSince {
		if time.Since(since) >= maxAbsence {
			delete(f.tokens, token)
			delete(f.absentSince, token)
			removed = true
		}
	}
	return removed
}

// poll reports whether a token has been removed, and any reason why none is left.
func (f *tokenFile) poll() (removed bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.addNewTokens()
	if f.changedAt.IsZero() && f.unread {
		// A new owner, or a free descriptor, makes a file readable without changing it.
		removed, _ = f.replaceTokens() // The failure has been reported.
		return removed, nil
	}
	if f.changedAt.IsZero() || time.Since(f.changedAt) < settleFor {
		return f.removeLongAbsent(), nil
	}
	return f.replaceTokens()
}

func (f *tokenFile) replaceTokens() (removed bool, err error) {
	text, err := f.read()
	if now, _ := os.Stat(f.path); f.tokens != nil && !input.SameVersion(now, f.seen) {
		return false, nil // It has changed again while it was being read.
	}
	f.unread = err != nil
	earlier := f.tokens
	f.tokens = map[digest]bool{}
	f.absentSince = map[digest]time.Time{}
	f.changedAt = time.Time{}
	for _, token := range parseTokens(text) {
		f.tokens[token] = true
	}
	for token := range earlier {
		removed = removed || !f.tokens[token]
	}
	if err == nil && len(f.tokens) == 0 {
		err = errors.New(f.path + ": the file has no token")
	}
	return removed, err
}

func (f *tokenFile) read() ([]byte, error) {
	if f.seen != nil && !f.seen.Mode().IsRegular() {
		return nil, errors.New(f.path + ": this is not a regular file")
	}
	text, err := input.ReadFile(f.path, maxFileMiB)
	if input.IsUTF16(text) {
		return nil, errors.New(f.path + ":1: the file is UTF-16; save it as UTF-8")
	}
	return text, err
}

// ReadTokens returns the tokens that a token_file holds now.
func ReadTokens(path string) ([]string, error) {
	f := tokenFile{path: path}
	f.seen, _ = os.Stat(path) // Reading it reports the error.
	text, err := f.read()
	return splitTokens(text), err
}

func parseTokens(text []byte) []digest {
	var tokens []digest
	for _, token := range splitTokens(text) {
		tokens = append(tokens, sha256.Sum256([]byte(token)))
	}
	return tokens
}

// splitTokens takes one token from each line. A # at the start, or after a space, begins a comment.
func splitTokens(text []byte) []string {
	var tokens []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), input.BOM)) {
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
