// Package reload keeps a running proxy's policy in step with its files.
package reload

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	pollEvery  = 250 * time.Millisecond
	settleFor  = time.Second     // without a change, before files count as whole
	maxDelay   = 3 * time.Second // that renames, which are whole, may add up to
	retryEvery = 2 * time.Second
)

// A Watcher polls, since that sees renames, swapped symlinks and network file
// systems alike.
type Watcher struct {
	Config policy.Config
	Apply  func(*policy.Policy) error
	// Report gets each outcome, but a retry's only if it is news.
	Report func(inForce *policy.Policy, err error)

	inForce *policy.Policy
	files   []string
	seen    []os.FileInfo
	due     time.Time // of the next attempt; zero if none is wanted
	first   time.Time // of the changes that it is for
	failure string    // that was reported for the files as seen
	quiet   bool      // the attempt that is due has no known cause
}

// Watch reloads when a file changes, and at once on a signal, until ctx ends.
func (w *Watcher) Watch(ctx context.Context, loaded *policy.Policy, signals <-chan os.Signal) {
	w.inForce, w.files = loaded, loaded.Files()
	w.changed()
	// A file may have changed between its loading and this first look.
	w.quiet = true
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			w.changed()
			w.failure, w.quiet = "", false
			w.apply(policy.Load(w.Config))
		case <-tick.C:
			w.changed()
			switch now := time.Now(); {
			case w.due.IsZero():
			case now.After(w.due):
				w.attempt()
			case !w.first.IsZero() && now.Sub(w.first) > maxDelay+settleFor:
				w.fail(errors.New("its files keep being written to\nhint: write a new file, and rename it over the old one"))
			}
		}
	}
}

// changed looks at the files, and puts the next attempt off if they differ.
func (w *Watcher) changed() bool {
	now := make([]os.FileInfo, len(w.files))
	for i, name := range w.files {
		now[i], _ = os.Stat(name) // nil if it is missing
	}
	if slices.EqualFunc(now, w.seen, same) {
		return false
	}
	if w.first.IsZero() {
		w.first, w.failure = time.Now(), ""
	}
	if time.Since(w.first)+settleFor < maxDelay || !slices.EqualFunc(now, w.seen, sameOrReplaced) {
		w.due = time.Now().Add(settleFor)
	}
	w.seen, w.quiet = now, false
	return true
}

func sameOrReplaced(a, b os.FileInfo) bool {
	return same(a, b) || a != nil && b != nil && !os.SameFile(a, b)
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && (!a.Mode().IsRegular() || a.Size() == b.Size() && changeTime(a) == changeTime(b))
}

// attempt applies the files only if they held still, new ones included: half
// a policy can be a valid one that lacks its deny list.
func (w *Watcher) attempt() {
	if slices.ContainsFunc(w.seen, func(f os.FileInfo) bool { return f != nil && !f.Mode().IsRegular() && !f.IsDir() }) {
		w.due, w.first = time.Time{}, time.Time{} // a pipe cannot be read twice
		return
	}
	p, err := policy.Load(w.Config)
	if err == nil {
		w.files = p.Files()
	}
	if w.changed() {
		return
	}
	if w.quiet && err == nil && p.Hash() == w.inForce.Hash() {
		w.due, w.first = time.Time{}, time.Time{}
		return
	}
	w.apply(p, err)
}

func (w *Watcher) apply(p *policy.Policy, err error) {
	if err == nil {
		if i := slices.IndexFunc(p.Files(), openForWriting); i >= 0 {
			err = fmt.Errorf("%s: a program still has it open for writing\nhint: close it, or rename a new file over it", p.Files()[i])
		} else {
			err = w.Apply(p)
		}
	}
	if w.first = (time.Time{}); err != nil {
		// The cure may be a file that is not watched yet, or a writer's exit.
		w.due, w.quiet = time.Now().Add(retryEvery), false
		w.fail(err)
		return
	}
	w.inForce, w.files, w.due = p, p.Files(), time.Time{}
	w.Report(p, nil)
}

func (w *Watcher) fail(err error) {
	if err.Error() != w.failure {
		w.failure = err.Error()
		w.Report(w.inForce, err)
	}
}
