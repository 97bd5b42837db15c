package budget

import (
	"context"
	"errors"
	"time"
)

// ErrEvicted is the error of a hold that has lost its memory to another.
var ErrEvicted = errors.New("the body's memory was needed for another")

var errReleased = errors.New("the body's memory has been released")

// A Hold is the memory of one body. It is safe for concurrent use, but only one
// goroutine may grow it.
type Hold struct {
	budget  *Budget
	role    string
	number  uint64 // Older holds have lower ones.
	onEvict func()

	// The budget's lock guards these fields.
	bytes   int64
	moved   int64     // since movedAt
	movedAt time.Time // when it last made progress
	working bool
	claim   *claim // nil unless Grow waits
	err     error  // why it has ended
}

// Open returns an empty hold for a role. It must be released.
//
// If the hold is evicted, its bytes count as free at once, and onEvict must drop them.
// onEvict is called at most once, and must not block. It runs inside a call on any hold of
// the budget, so no lock that it takes may be held during such a call.
func (b *Budget) Open(role string, onEvict func()) *Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.opened++
	return &Hold{budget: b, role: role, number: b.opened, onEvict: onEvict, movedAt: time.Now()}
}

// Grow adds n bytes. If there is no room, it evicts holds that stand still, and waits for
// those that move. It fails with ErrEvicted, or once ctx has ended or the hold is released.
func (h *Hold) Grow(ctx context.Context, n int) error {
	b := h.budget
	c := &claim{bytes: int64(n), since: time.Now(), done: make(chan struct{})}
	b.mu.Lock()
	if h.err != nil {
		defer b.mu.Unlock()
		return h.err
	}
	h.claim = c
	b.waiting = append(b.waiting, h)
	b.unlock()

	select {
	case <-c.done:
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.unlock()
	if h.claim != nil {
		b.stopWaiting(h)
		return ctx.Err()
	}
	return h.err
}

// TryGrow adds n bytes without waiting. If there is no room, it evicts holds even if they
// move: those of roles above their fair share, and then those of its own role. It reports
// false if that would not make room, or if the hold has ended.
func (h *Hold) TryGrow(n int) bool {
	b := h.budget
	b.mu.Lock()
	defer b.unlock()
	if h.err != nil || !b.fits(int64(n)) && !b.takeFor(h, int64(n)) {
		return false
	}
	b.add(h, int64(n))
	return true
}

// Moved reports that n bytes of the body have been received or passed on. Only a whole step
// counts as progress, so that a peer cannot keep its memory by sending a byte now and then.
func (h *Hold) Moved(n int) {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.moved += int64(n)
	// At one step in each stallAfter, a body of any size passes in about a minute.
	step := max(16<<10, h.bytes/32)
	if h.moved >= step {
		h.moved = 0
		h.movedAt = time.Now()
	}
}

// SetWorking says whether the body waits for the proxy's own work, and not for a peer.
// Grow does not count that as standing still.
func (h *Hold) SetWorking(working bool) {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.working = working
	h.movedAt = time.Now()
}

func (h *Hold) isStalled(now time.Time) bool {
	return h.claim == nil && !h.working && now.Sub(h.movedAt) >= stallAfter
}

// Shrink gives back n bytes, or all if it has fewer.
func (h *Hold) Shrink(n int) {
	b := h.budget
	b.mu.Lock()
	defer b.unlock()
	b.add(h, -min(int64(n), h.bytes))
}

// Release gives back all that is left, and ends the hold. It may be called again.
func (h *Hold) Release() {
	b := h.budget
	b.mu.Lock()
	defer b.unlock()
	b.end(h, errReleased)
}
