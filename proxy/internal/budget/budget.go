// Package budget bounds the memory of the bodies that the proxy holds. When there is no
// room, it takes memory away from those that stand still, so that they delay no other.
//
// Each body has a [Hold] on a [Budget]. A [Spool] is a queue of bytes that has its own hold.
package budget

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// stallAfter is how long a hold may make no progress before Grow counts it as standing still.
const stallAfter = 2 * time.Second

// A Budget is a number of bytes that all roles share. Its holds never have more than
// that in all, except that Grow lets one hold at a time overdraw it.
type Budget struct {
	size int64

	mu      sync.Mutex
	used    int64
	roles   map[string]int64   // the bytes of each role that has any
	holds   map[*Hold]struct{} // those that have any bytes
	opened  uint64
	waiting []*Hold
	// overdrawn is the one hold that may grow while used is above size. Without it,
	// half-read bodies could fill the budget and wait for each other.
	overdrawn *Hold
	// lastTurn is when a claim was last granted in its turn, and so not to the overdrawn hold.
	lastTurn time.Time
	recheck  *time.Timer // runs while holds wait, since others come to stand still silently
	evicted  []*Hold     // those that unlock has yet to tell
}

// New returns a Budget that is wholly free.
func New(bytes int64) *Budget {
	return &Budget{
		size:  bytes,
		roles: map[string]int64{},
		holds: map[*Hold]struct{}{},
	}
}

// unlock serves the holds that wait, unlocks, and then tells those that were evicted.
func (b *Budget) unlock() {
	b.serveWaiting()
	evicted := b.evicted
	b.evicted = nil
	b.mu.Unlock()
	for _, h := range evicted {
		h.onEvict()
	}
}

// add changes the bytes of h by n, which may be negative.
func (b *Budget) add(h *Hold, n int64) {
	h.bytes += n
	b.used += n
	b.roles[h.role] += n
	b.holds[h] = struct{}{}
	if h.bytes == 0 {
		delete(b.holds, h)
	}
	if b.roles[h.role] == 0 {
		delete(b.roles, h.role)
	}
}

func (b *Budget) fits(n int64) bool { return b.used+n <= b.size }

// fairShare is an equal part of the budget for role and each other that holds any.
func (b *Budget) fairShare(role string) int64 {
	roles := int64(len(b.roles))
	if b.roles[role] == 0 {
		roles++
	}
	return b.size / roles
}

// isSmall reports whether so many bytes hardly matter to the budget.
func (b *Budget) isSmall(bytes int64) bool { return bytes <= b.size/256 }

// evictionOrder returns the holds other than h, with those that stand still first. Among
// equals the small come last, since ending one frees little, and otherwise the stillest first.
func (b *Budget) evictionOrder(h *Hold) []*Hold {
	now := time.Now()
	holds := slices.SortedFunc(maps.Keys(b.holds), func(x, y *Hold) int {
		return cmp.Or(
			trueFirst(x.isStalled(now), y.isStalled(now)),
			trueFirst(!b.isSmall(x.bytes), !b.isSmall(y.bytes)),
			x.movedAt.Compare(y.movedAt),
			cmp.Compare(x.number, y.number),
		)
	})
	return slices.DeleteFunc(holds, func(other *Hold) bool { return other == h })
}

// end frees all that h has, and makes it fail with err from now on.
func (b *Budget) end(h *Hold, err error) {
	b.add(h, -h.bytes)
	h.err = cmp.Or(h.err, err)
	b.stopWaiting(h)
}

func (b *Budget) evict(h *Hold) {
	b.end(h, ErrEvicted)
	b.evicted = append(b.evicted, h)
}

// takeFor evicts enough holds for h to grow by n. If that cannot be done, it evicts none.
func (b *Budget) takeFor(h *Hold, n int64) bool {
	share := b.fairShare(h.role)
	left := maps.Clone(b.roles)
	left[h.role] += n
	missing := b.used + n - b.size
	var victims, own []*Hold
	take := func(victim *Hold) {
		if missing > 0 {
			victims = append(victims, victim)
			left[victim.role] -= victim.bytes
			missing -= victim.bytes
		}
	}
	for _, other := range b.evictionOrder(h) {
		if left[other.role] > share {
			take(other)
		} else if other.role == h.role {
			own = append(own, other)
		}
	}
	// A role within its share pays for itself only if those above theirs cannot.
	for _, other := range own {
		take(other)
	}
	if missing > 0 {
		return false
	}
	for _, victim := range victims {
		b.evict(victim)
	}
	return true
}
