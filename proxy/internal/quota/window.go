package quota

import (
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// batchesPerWindow bounds a window's memory, however high its rate is.
const batchesPerWindow = 1000

// A window admits at most rate.Count events in any span of rate.Per. A token bucket would
// not do: it admits its whole burst, and then as many again within the same span.
type window struct {
	rate    policy.Rate // zero without a limit
	batches []batch     // the oldest first
	events  int         // in all batches
}

// A batch is events that came close together. They all leave the window with the last.
type batch struct {
	first, last time.Time
	events      int
}

// wait returns how long it is from now until there is room for one more event.
func (w *window) wait(now time.Time) time.Duration {
	if w.rate.Count == 0 {
		return 0
	}
	for len(w.batches) > 0 && now.Sub(w.batches[0].last) >= w.rate.Per {
		w.events -= w.batches[0].events
		w.batches = w.batches[1:]
	}
	// A reload may have lowered the limit, so that more than one batch has to leave.
	var wait time.Duration
	for i, left := 0, w.events; left >= w.rate.Count; i++ {
		left -= w.batches[i].events
		wait = w.batches[i].last.Add(w.rate.Per).Sub(now)
	}
	return wait
}

// check fails if there is no room for one more event now.
func (w *window) check(limit policy.Limit) error {
	if wait := w.wait(time.Now()); wait > 0 {
		return overLimit(limit, "the role's "+string(limit), wait)
	}
	return nil
}

// count adds an event that check has passed.
func (w *window) count() {
	if w.rate.Count == 0 {
		return
	}
	now := time.Now()
	if n := len(w.batches); n == 0 || now.Sub(w.batches[n-1].first) >= w.rate.Per/batchesPerWindow {
		w.batches = append(w.batches, batch{first: now})
	}
	newest := &w.batches[len(w.batches)-1]
	newest.last = now
	newest.events++
	w.events++
}
