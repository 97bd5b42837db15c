// Package reload keeps a running proxy's policy in step with its files.
package reload

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	pollEvery  = 250 * time.Millisecond
	settleFor  = time.Second // without a change, before files count as whole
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
			if !w.changed() && !w.due.IsZero() && time.Now().After(w.due) {
				w.attempt()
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
	w.seen, w.due, w.failure, w.quiet = now, time.Now().Add(settleFor), "", false
	return true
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
		w.due = time.Time{} // a pipe cannot be read twice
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
		w.due = time.Time{}
		return
	}
	if i := slices.IndexFunc(w.files, openForWriting); err == nil && i >= 0 {
		err = fmt.Errorf("%s: a program still has it open for writing\nhint: if it is complete, send SIGHUP", w.files[i])
	}
	w.apply(p, err)
}

func (w *Watcher) apply(p *policy.Policy, err error) {
	if err == nil {
		err = w.Apply(p)
	}
	if err != nil {
		// The cure may be a file that is not watched yet, or a writer's exit.
		w.due, w.quiet = time.Now().Add(retryEvery), false
		if err.Error() != w.failure {
			w.failure = err.Error()
			w.Report(w.inForce, err)
		}
		return
	}
	w.inForce, w.files, w.due = p, p.Files(), time.Time{}
	w.Report(p, nil)
}
