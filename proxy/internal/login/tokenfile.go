package login

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/file"
)

// A last line without its end is taken early only if it is too long to be guessed.
const minEarlyBytes = 16

// A tokenFile holds the tokens of a role's token_file, and follows its changes. A token
// works as soon as it is in the file. It ends when the file has settled without it, or
// has lacked it for [file.MaxWait], so that no writer can keep it alive.
type tokenFile struct {
	role string
	path string

	mu          sync.Mutex
	watcher     file.Watcher[[]byte]
	tokens      map[digest]bool
	peeked      file.Version
	absentSince map[digest]time.Time // of the tokens that the unsettled file lacks
	news        *News                // It gets what the watcher finds during a call of refresh.
}

// News is what has come of a look at token files.
type News struct {
	Removed bool    // A token no longer works.
	ShutOut []error // for each role that has just lost all of its tokens
	Shared  []error // for each token that has just come to belong to two roles
}

// newTokenFile returns an error, along with a file that is still followed, if it has no token.
func newTokenFile(role, path string) (*tokenFile, error) {
	f := &tokenFile{role: role, path: path}
	f.watcher = file.Watcher[[]byte]{
		Load:  func() ([]byte, error) { return credential.ReadTokenFile(path) },
		Apply: f.replaceTokens,
		Fail:  f.shutOut,
	}
	f.watcher.Watch(path)
	text, err := credential.ReadTokenFile(path)
	if err := cmp.Or(err, f.replaceTokens(text)); err != nil {
		f.watcher.Retry(err)
		return f, f.noToken(err)
	}
	return f, nil
}

func (f *tokenFile) noToken(cause error) error {
	return fmt.Errorf("role %s has no token: %w", f.role, cause)
}

// accepts looks at the file before it refuses, so that a new token works at once.
func (f *tokenFile) accepts(token digest) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.tokens[token] {
		f.peek()
	}
	return f.tokens[token]
}

// holds is accepts without a look at the file.
func (f *tokenFile) holds(token digest) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tokens[token]
}

// refresh brings the tokens into step with the file, and adds what has changed to news.
func (f *tokenFile) refresh(when file.When, news *News) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.news = news
	f.peek()
	f.watcher.Refresh(when)
	f.removeLongAbsent()
}

// peek adds the tokens of a file that may be only half written, and notes those it lacks.
func (f *tokenFile) peek() {
	now := file.Stat(f.path)
	if now == f.peeked {
		return
	}
	f.peeked = now
	text, _ := credential.ReadTokenFile(f.path) // If it is still unreadable when it has settled, that is reported.
	for token := range f.tokens {
		if _, absent := f.absentSince[token]; !absent {
			f.absentSince[token] = time.Now()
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

func (f *tokenFile) removeLongAbsent() {
	for token, since := range f.absentSince {
		if time.Since(since) >= file.MaxWait {
			delete(f.tokens, token)
			delete(f.absentSince, token)
			f.news.Removed = true
		}
	}
}

func (f *tokenFile) replaceTokens(text []byte) error {
	earlier := f.tokens
	f.tokens = map[digest]bool{}
	f.absentSince = map[digest]time.Time{}
	for _, token := range parseTokens(text) {
		f.tokens[token] = true
	}
	for token := range earlier {
		f.news.Removed = f.news.Removed || !f.tokens[token]
	}
	if len(f.tokens) == 0 {
		return errors.New(f.path + ": the file has no token")
	}
	return nil
}

func (f *tokenFile) shutOut(err error) {
	if errors.Is(err, file.ErrUnsettled) || f.watcher.IsCurrent() {
		return // Peeking keeps the tokens up to date.
	}
	_ = f.replaceTokens(nil) // The cause is err.
	f.news.ShutOut = append(f.news.ShutOut, f.noToken(err))
}

func parseTokens(text []byte) []digest {
	var tokens []digest
	for _, token := range credential.SplitTokens(text) {
		tokens = append(tokens, sha256.Sum256([]byte(token)))
	}
	return tokens
}
