package file

import (
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A Live holds the last good value that its files have given, and tells the user when that
// changes or the files break. Once started, it is safe for concurrent use.
type Live[T any] struct {
	Name  string // what messages call the value, such as "hosts file"
	Load  func() (T, error)
	Equal func(a, b T) bool
	Say   safetext.Printer

	value   atomic.Pointer[T]
	watcher Watcher[T]
	warned  bool // The last message was a warning, so the next good reading is news.
}

// Start reads the files for the first time.
func (l *Live[T]) Start(paths ...string) error {
	l.watcher = Watcher[T]{Load: l.Load, Apply: l.use, Fail: l.keepOld}
	l.watcher.Watch(paths...)
	value, err := l.Load()
	l.value.Store(&value)
	return err
}

// Value returns the value in use. It never waits for a file.
func (l *Live[T]) Value() T { return *l.value.Load() }

// Refresh is [Watcher.Refresh].
func (l *Live[T]) Refresh(when When) { l.watcher.Refresh(when) }

// TakeReplaced is [Watcher.TakeReplaced].
func (l *Live[T]) TakeReplaced() { l.watcher.TakeReplaced() }

func (l *Live[T]) use(value T) error {
	old := l.value.Swap(&value)
	if l.warned || !l.Equal(*old, value) {
		go l.Say("the new %s is in use", l.Name) // Standard error may be blocked.
	}
	l.warned = false
	return nil
}

func (l *Live[T]) keepOld(err error) {
	l.warned = true
	go l.Say("warning: the old %s stays in use: %w", l.Name, err)
}
