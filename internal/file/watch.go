package file

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

const (
	// PollEvery is how often a Watcher is meant to be polled.
	PollEvery = 250 * time.Millisecond
	// MaxWait is how long files may stay unsettled before that is reported.
	MaxWait = 5 * time.Second

	settleFor  = time.Second
	emptyFor   = 30 * time.Second // that a program may take to write its first byte
	maxDelay   = 2 * time.Second  // that files may cause by being replaced again and again
	retryEvery = 2 * time.Second
)

var (
	// ErrUnsettled says that a file may be only half written, so it has not been read.
	ErrUnsettled = hint.New("it keeps changing, or a program may still have it open for writing",
		"close it, or write a new file and rename it over the old one")
	// ErrNotRegular says that a file cannot be read again.
	ErrNotRegular = errors.New("it is not a regular file, so it cannot be followed")
)

// An Error says why a Watcher has not read a file.
type Error struct {
	Path string
	Err  error // ErrUnsettled or ErrNotRegular
}

func (e *Error) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// writers says whether a file is open for writing.
type writers int

const (
	unknownWriters writers = iota
	noWriters
	someWriters
)

// writersOf is a variable so that a test can play a user who does not own the file.
var writersOf = askForWriters

// A Watcher keeps a value in step with the files that it is made from. It polls, since
// that sees renames, swapped links and network file systems alike.
//
// Files have settled when they have stayed the same for a second, and no program is
// known to have one open for writing. Only then are they read: half a policy can be a
// valid one that lacks its deny list, and half a key looks like any other.
//
// Refresh and TakeReplaced are safe for concurrent use, and call the functions below one at a time.
// The other methods are for setting up, and for those functions.
type Watcher[T any] struct {
	// Load reads the files. Its result is dropped if they change meanwhile.
	Load func() (T, error)
	// Paths, if set, returns the files that a value was made from, since one may name others.
	Paths func(T) []string
	// Apply puts a value in use.
	Apply func(T) error
	// Fail gets an error of Load or Apply, or an [*Error]. The Watcher keeps trying, and
	// does not repeat an error until the files change again.
	Fail func(error)

	mu    sync.Mutex
	paths []string
	seen  []Version

	due       time.Time // of the next reading; zero if none is wanted
	since     time.Time // of the first change that has not been read; zero if there is none
	unsettled string    // the file that the reading waits for
	whole     bool      // Each change since the last reading put a new file in place.
	current   bool      // The files have not changed since the value in use was read.
	failure   string    // the last that Fail was given
}

// Watch notes the files as they are now. Call it before their first reading, so that no
// change is missed.
func (w *Watcher[T]) Watch(paths ...string) {
	w.paths = paths
	w.seen = make([]Version, len(paths))
	for i, path := range paths {
		w.seen[i] = Stat(path)
	}
	w.current = true
}

// IsCurrent reports whether the value in use was read from the files as they are now.
// If so, a failure to read them again says nothing against that value.
func (w *Watcher[T]) IsCurrent() bool { return w.current }

// Verify is for a caller that read the files before Watch. It reads them again, and
// counts it as a change unless isCurrent accepts the result.
func (w *Watcher[T]) Verify(isCurrent func(T) bool) {
	if len(w.paths) == 0 || w.checkRegular() != nil {
		return
	}
	if value, err := w.Load(); err != nil || !isCurrent(value) {
		w.noteChange(w.paths[0], false)
	}
}

// Retry is for a caller whose first reading failed with err, which it has reported.
func (w *Watcher[T]) Retry(err error) {
	w.due = time.Now().Add(retryEvery)
	w.failure = err.Error()
	w.current = false
}

// When says how soon a Watcher is to read its files.
type When int

// The values of When.
const (
	IfChanged When = iota // once they have changed and then settled
	AtOnce                // whatever stat says, and repeating any error
)

// Refresh reads the files if it is time to.
func (w *Watcher[T]) Refresh(when When) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.look()
	if when == AtOnce {
		w.reread()
		return
	}
	if !w.due.IsZero() && !time.Now().Before(w.due) {
		w.read()
	}
	if !w.since.IsZero() && time.Since(w.since) >= MaxWait {
		w.fail(&Error{Path: w.unsettled, Err: ErrUnsettled})
	}
}

// TakeReplaced is for a caller that is about to use the value. It spares a new file the
// second's wait, if that was put in the old one's place and is known to have no writer.
func (w *Watcher[T]) TakeReplaced() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.look()
	if w.since.IsZero() || !w.whole {
		return
	}
	w.whole = !slices.ContainsFunc(w.paths, mayHaveWriters)
	if w.whole {
		w.read()
	}
}

func mayHaveWriters(path string) bool { return writersOf(path) != noWriters }

// reread still leaves a file that may be half written to settle, since log rotation sends
// the same signal.
func (w *Watcher[T]) reread() {
	w.failure = ""
	// The first try may only learn of further files.
	for range 2 {
		if w.onlyTimeCanTell() || w.read() {
			return
		}
	}
	w.fail(&Error{Path: w.unsettled, Err: ErrUnsettled})
}

// onlyTimeCanTell reports whether a file has just been written in place, by a program
// that the kernel says nothing about.
func (w *Watcher[T]) onlyTimeCanTell() bool {
	if w.since.IsZero() || w.whole || !time.Now().Before(w.due) {
		return false
	}
	return slices.ContainsFunc(w.paths, func(path string) bool { return writersOf(path) == unknownWriters })
}

// look reports whether a file has changed since the last look.
func (w *Watcher[T]) look() (changed bool) {
	for i, path := range w.paths {
		old := w.seen[i]
		now := Stat(path)
		if now == old {
			continue
		}
		changed = true
		w.seen[i] = now
		w.noteChange(path, now.replaces(old))
	}
	return changed
}

// noteChange delays the next reading.
func (w *Watcher[T]) noteChange(path string, replaced bool) {
	if w.since.IsZero() {
		w.since = time.Now()
		w.whole = true
		w.failure = ""
	}
	w.unsettled = path
	w.current = false
	w.whole = w.whole && replaced
	// A file that is replaced every moment must not hold up a change to another for good.
	if !replaced || time.Since(w.since) < maxDelay {
		w.due = time.Now().Add(settleFor)
	}
}

// read reports whether the files held still, so that there was an outcome.
func (w *Watcher[T]) read() bool {
	if err := w.checkRegular(); err != nil {
		w.due = time.Time{}
		w.since = time.Time{}
		w.fail(err)
		return true
	}
	if w.hasWriter() {
		return false
	}
	value, err := w.Load()
	if w.look() {
		return false
	}
	if err == nil && w.Paths != nil {
		if paths := w.Paths(value); !slices.Equal(paths, w.paths) {
			w.Watch(paths...)
			w.noteChange(paths[len(paths)-1], false)
			return false
		}
	}

	w.due = time.Time{}
	w.since = time.Time{}
	if err == nil {
		err = w.Apply(value)
		w.current = err == nil
	}
	if err != nil {
		// The cure may be a free descriptor, or a file that is not watched yet.
		w.due = time.Now().Add(retryEvery)
		w.fail(err)
	}
	return true
}

// checkRegular keeps a pipe from being read twice, which would give nothing or block.
func (w *Watcher[T]) checkRegular() error {
	if i := slices.IndexFunc(w.seen, Version.IsSpecial); i >= 0 {
		return &Error{Path: w.paths[i], Err: ErrNotRegular}
	}
	return nil
}

// hasWriter leaves a reading due, since closing a file does not change it.
func (w *Watcher[T]) hasWriter() bool {
	i := slices.IndexFunc(w.paths, w.isBeingWritten)
	if i < 0 {
		return false
	}
	if w.since.IsZero() {
		w.noteChange(w.paths[i], false)
	}
	w.unsettled = w.paths[i]
	return true
}

// isBeingWritten takes a newly emptied file for one with a writer, unless the kernel
// knows better. A shell empties the file before "fetch-key > key" has fetched anything.
func (w *Watcher[T]) isBeingWritten(path string) bool {
	if known := writersOf(path); known != unknownWriters {
		return known == someWriters
	}
	return Stat(path).isEmpty() && time.Since(w.since) < emptyFor
}

func (w *Watcher[T]) fail(err error) {
	if err.Error() != w.failure {
		w.failure = err.Error()
		w.Fail(err)
	}
}
