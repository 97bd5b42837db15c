package budget

import (
	"cmp"
	"slices"
	"time"
)

// A claim is a call of Grow that waits.
type claim struct {
	bytes int64
	since time.Time
	done  chan struct{}
}

// serveWaiting grants claims in turn, until one must go on waiting.
func (b *Budget) serveWaiting() {
	for len(b.waiting) > 0 {
		h := slices.MinFunc(b.waiting, b.compareTurns)
		goesAhead := h == b.overdrawn
		if !b.makeRoom(h) {
			b.recheckSoon()
			return
		}
		if !goesAhead {
			b.lastTurn = time.Now()
		}
		b.add(h, h.claim.bytes)
		b.stopWaiting(h)
	}
}

// compareTurns puts the overdrawn hold first, since all others wait for it. Then come the
// role that holds least, small bodies, and the oldest body, so that memory goes to
// finishing a few bodies and not to starting many.
func (b *Budget) compareTurns(x, y *Hold) int {
	return cmp.Or(
		trueFirst(x == b.overdrawn, y == b.overdrawn),
		cmp.Compare(b.roles[x.role], b.roles[y.role]),
		trueFirst(b.isSmall(x.bytes+x.claim.bytes), b.isSmall(y.bytes+y.claim.bytes)),
		cmp.Compare(x.number, y.number),
	)
}

func trueFirst(x, y bool) int {
	switch {
	case x == y:
		return 0
	case x:
		return -1
	}
	return 1
}

// makeRoom evicts what it must for the claim of h, and reports whether that can be granted.
func (b *Budget) makeRoom(h *Hold) bool {
	if b.fits(h.claim.bytes) {
		return true
	}
	others := b.evictionOrder(h)
	for _, other := range others {
		if !b.fits(h.claim.bytes) && other.isStalled(time.Now()) {
			b.evict(other)
		}
	}
	// A role could otherwise keep all others waiting, with bodies that only just move.
	share := b.fairShare(h.role)
	isStuck := time.Since(h.claim.since) >= stallAfter && time.Since(b.lastTurn) >= stallAfter
	if isStuck && b.roles[h.role]+h.claim.bytes <= share {
		for _, other := range others {
			if !b.fits(0) && other.bytes > 0 && b.roles[other.role] > share {
				b.evict(other)
			}
		}
	}
	if b.fits(0) {
		b.overdrawn = nil
		if b.fits(h.claim.bytes) {
			return true
		}
		b.overdrawn = h
	}
	return b.overdrawn == h
}

func (b *Budget) recheckSoon() {
	if b.recheck != nil {
		return
	}
	b.recheck = time.AfterFunc(stallAfter/20, func() {
		b.mu.Lock()
		defer b.unlock()
		b.recheck = nil
	})
}

// stopWaiting ends the claim of h, if it has one.
func (b *Budget) stopWaiting(h *Hold) {
	if h.claim == nil {
		return
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(other *Hold) bool { return other == h })
	// The wait was the budget's doing, so it does not count as standing still.
	h.movedAt = h.movedAt.Add(time.Since(h.claim.since))
	close(h.claim.done)
	h.claim = nil
}
