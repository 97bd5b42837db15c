package secret

import (
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// checksPerSecond keeps a busy proxy from calling stat for each request.
const checksPerSecond = 500

// A followedFile holds a secret's file as it last settled. It outlasts a reload of the
// policy, which may come while the file is half written.
type followedFile struct {
	latest  atomic.Pointer[reading]
	checks  *rate.Limiter
	watcher file.Watcher[string]
}

// A reading is what a file held, or why it could not be read.
type reading struct {
	text    string
	err     error
	overdue bool // The file has changed since, and has not settled for a long time.
}

func newFollowedFile(path string) *followedFile {
	f := &followedFile{checks: rate.NewLimiter(checksPerSecond, checksPerSecond)}
	f.watcher = file.Watcher[string]{
		Load:  func() (string, error) { return credential.ReadFile(path) },
		Apply: f.keep,
		Fail:  f.keepFailure,
	}
	f.watcher.Watch(path)
	text, err := credential.ReadFile(path)
	if err != nil {
		f.watcher.Retry(err)
	}
	f.latest.Store(&reading{text: text, err: err})
	return f
}

func (f *followedFile) keep(text string) error {
	if next := (reading{text: text}); next != *f.latest.Load() {
		f.latest.Store(&next)
	}
	return nil
}

func (f *followedFile) keepFailure(err error) {
	next := *f.latest.Load()
	switch {
	case f.watcher.IsCurrent():
		return
	case errors.Is(err, file.ErrUnsettled):
		next.overdue = true
	case errors.Is(err, file.ErrNotRegular):
		next = reading{err: file.ErrNotRegular} // Unlike err, this lacks the file's name.
	default:
		next = reading{err: err}
	}
	f.latest.Store(&next)
}

func (f *followedFile) takeReplaced() {
	if f.checks.Allow() {
		f.watcher.TakeReplaced()
	}
}

// A source holds a secret's value under one policy.
type source struct {
	policy.Secret
	placeholder string
	file        *followedFile // nil if the value is in a variable

	value string
	from  *reading // It is the reading of the file that gave the value.
}

// newSource goes on following a file that earlier has. If it fails, the source has no value.
func (s *secretSet) newSource(secret policy.Secret, earlier *secretSet) (*source, error) {
	src := &source{Secret: secret, placeholder: credential.Placeholder(secret)}
	if secret.File == "" {
		var err error
		src.value, err = credential.Read(secret)
		return src, err
	}
	if s.files[secret.File] == nil {
		followed := earlier.files[secret.File]
		if followed == nil {
			followed = newFollowedFile(secret.File)
		}
		followed.takeReplaced()
		s.files[secret.File] = followed
	}
	src.file = s.files[secret.File]
	return src, src.update()
}

// hasPlaceholder also takes the placeholder without its prefix, so that adding a prefix for one
// client does not shut the others out.
func (s *source) hasPlaceholder(text string) bool {
	return text == s.placeholder || text == s.placeholder[len(s.Prefix):]
}

func (s *source) isStale() bool { return s.file != nil && s.file.latest.Load() != s.from }

// update takes the file's latest reading. If it fails, the secret has no value.
func (s *source) update() error {
	s.from = s.file.latest.Load()
	var err error
	s.value, err = credential.Check(s.Secret, s.from.text, s.from.err)
	return err
}

// Refresh reads the secrets' files again, and puts their new values in use.
func (f *Filter) Refresh(when file.When) {
	s := f.inForce.Load()
	for _, followed := range s.files {
		followed.watcher.Refresh(when)
	}
	f.update(s, s.all.sources)
}

// takeReplaced lets a request have a value that has just been renamed into place.
func (f *Filter) takeReplaced(s *secretSet, sources []*source) {
	for _, src := range sources {
		if src.file != nil {
			src.file.takeReplaced()
		}
	}
	f.update(s, sources)
}

// update brings sources, and the scrubbers, into step with their files.
func (f *Filter) update(s *secretSet, sources []*source) {
	s.mu.RLock()
	anyStale := slices.ContainsFunc(sources, (*source).isStale)
	s.mu.RUnlock()
	if !anyStale {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, src := range sources {
		if !src.isStale() {
			continue
		}
		// Standard error may be blocked, so messages must not hold up requests.
		switch err := src.update(); {
		case src.from.overdue:
			go f.messages.Printf("warning: %s stays as it was, since its file has not settled: %s",
				credential.Describe(src.Secret), safetext.Error(file.ErrUnsettled))
		case err != nil:
			go f.messages.Printf("error: %s", safetext.Error(err))
		case src.value == "":
			go f.messages.Printf("warning: %s has a file that is now missing or empty",
				credential.Describe(src.Secret))
		}
	}
	s.rebuildScrubbers()
}
