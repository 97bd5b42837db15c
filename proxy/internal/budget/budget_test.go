package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

const mib = 1 << 20

// A holder is a hold that knows whether it was evicted.
type holder struct {
	*Hold
	evicted atomic.Bool
}

// open returns a holder of that many MiB, which is a little younger than those before it.
func open(t *testing.T, b *Budget, role string, size int) *holder {
	t.Helper()
	time.Sleep(time.Millisecond)
	h := &holder{}
	h.Hold = b.Open(role, func() { h.evicted.Store(true) })
	t.Cleanup(h.Release)
	if size > 0 {
		assert.Must(t, h.Grow(t.Context(), size*mib))
	}
	return h
}

// move moves that many bytes ten times a second, until the test ends.
func (h *holder) move(t *testing.T, bytes int) *holder {
	ctx := t.Context()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
				h.Moved(bytes)
			}
		}
	}()
	return h
}

// startGrow returns a channel for the result of Grow, which is empty while that waits.
func (h *holder) startGrow(ctx context.Context, bytes int) <-chan error {
	result := make(chan error, 1)
	go func() { result <- h.Grow(ctx, bytes) }()
	synctest.Wait()
	return result
}

func waits(result <-chan error) bool {
	synctest.Wait()
	return len(result) == 0
}

// evictions has an x for each holder that was evicted, and a dash for each other.
func evictions(holders ...*holder) string {
	synctest.Wait()
	marks := ""
	for _, h := range holders {
		if h.evicted.Load() {
			marks += "x"
		} else {
			marks += "-"
		}
	}
	return marks
}

func TestNobodyIsEvictedWhileThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		still := open(t, b, "a", 90)
		time.Sleep(time.Hour)
		open(t, b, "b", 5)
		assert.Equal(t, "the last bytes", open(t, b, "b", 0).TryGrow(5*mib), true)
		assert.Equal(t, "evicted", evictions(still), "-")
	})
}

func TestGrowEvictsOnlyAsManyAsItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		moving := open(t, b, "a", 25).move(t, mib)
		working := open(t, b, "a", 25)
		working.SetWorking(true)
		dribbling := open(t, b, "a", 25).move(t, 1000)
		still := open(t, b, "a", 25)
		time.Sleep(stallAfter)

		start := time.Now()
		open(t, b, "b", 25)
		assert.Equal(t, "evicted", evictions(moving, working, dribbling, still), "--x-")
		open(t, b, "a", 25)
		assert.Equal(t, "evicted", evictions(moving, working, dribbling, still), "--xx")
		assert.Equal(t, "the wait", time.Since(start), 2*time.Millisecond)
		assert.Equal(t, "growing after eviction", still.Grow(t.Context(), 1), ErrEvicted)
		assert.Equal(t, "trying after eviction", still.TryGrow(0), false)
	})
}

func TestGrowWaitsOnlyWhileOthersMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		first := open(t, b, "a", 100).move(t, mib)
		overdrawn := open(t, b, "a", 30).move(t, mib)
		third := open(t, b, "a", 0)
		grown := third.startGrow(t.Context(), 80*mib)
		time.Sleep(time.Minute)
		assert.Equal(t, "it waits for those that move", waits(grown), true)
		first.Release()
		assert.Must(t, <-grown)

		start := time.Now()
		open(t, b, "a", 10)
		assert.Equal(t, "the wait for one that has just stopped", time.Since(start).Round(time.Second), stallAfter)
		assert.Equal(t, "evicted", evictions(first, overdrawn, third), "--x")
	})
}

func TestRoleWithinItsShareDoesNotWaitLongForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		modest := open(t, b, "a", 20).move(t, mib)
		greedy := open(t, b, "b", 60).move(t, mib)
		overdrawn := open(t, b, "b", 30).move(t, mib)
		grown := open(t, b, "c", 0).startGrow(t.Context(), mib)
		assert.Equal(t, "it waits at first", waits(grown), true)
		time.Sleep(stallAfter)
		assert.Equal(t, "it still waits", waits(grown), false)
		assert.Equal(t, "evicted", evictions(modest, greedy, overdrawn), "-x-")
	})
}

// A queue that moves is long, and not stuck, so it is no reason to end a healthy body.
func TestWaitInAQueueThatMovesEvictsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		healthy := open(t, b, "b", 60).move(t, mib)
		first := open(t, b, "a", 41).move(t, mib)
		open(t, b, "a", 0).move(t, mib).startGrow(t.Context(), 45*mib)
		third := open(t, b, "a", 0).startGrow(t.Context(), 2*mib)
		time.Sleep(stallAfter * 3 / 4)
		first.Release()
		time.Sleep(stallAfter * 3 / 4)
		assert.Equal(t, "evicted while the queue moves", evictions(healthy), "-")
		time.Sleep(stallAfter / 2)
		assert.Equal(t, "it waits once the queue is stuck", waits(third), false)
	})
}

func TestOtherRolesAndSmallBodiesGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		full := open(t, b, "a", 101)
		large := open(t, b, "a", 0).startGrow(t.Context(), 10*mib)
		small := open(t, b, "a", 0).startGrow(t.Context(), 100_000)
		otherRole := open(t, b, "b", 0).startGrow(t.Context(), 10*mib)
		waiting := func() string { return fmt.Sprint(waits(large), waits(small), waits(otherRole)) }
		full.Shrink(mib)
		assert.Equal(t, "waiting", waiting(), "true true false")
		full.Shrink(10 * mib)
		assert.Equal(t, "waiting", waiting(), "true false false")
	})
}

func TestEndedWaitKeepsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100 * mib)
		full := open(t, b, "a", 101)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := open(t, b, "a", 0).startGrow(ctx, mib)
		cancel()
		assert.Equal(t, "after a cancel", <-cancelled, context.Canceled)
		h := open(t, b, "a", 0)
		released := h.startGrow(t.Context(), mib)
		h.Release()
		assert.Equal(t, "after a release", <-released, errReleased)
		full.Shrink(200 * mib)
		full.Release()
		assert.Equal(t, "bytes in use", b.used, 0)
		assert.Equal(t, "what is remembered", len(b.holds)+len(b.roles)+len(b.waiting), 0)
	})
}

func TestTryGrowTakesFromTheStillestAndSparesFairShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(90 * mib)
		modest := open(t, b, "a", 20)
		first, second, third := open(t, b, "b", 20), open(t, b, "b", 20), open(t, b, "b", 20)
		own := open(t, b, "c", 10)
		first.Moved(mib)
		evicted := func() string { return evictions(modest, first, second, third, own) }

		h := open(t, b, "c", 0)
		assert.Equal(t, "more than can be taken", h.TryGrow(51*mib), false)
		assert.Equal(t, "evicted in vain", evicted(), "-----")
		assert.Equal(t, "a little", h.TryGrow(mib), true)
		assert.Equal(t, "evicted", evicted(), "--x--")
		assert.Equal(t, "all that can be taken", h.TryGrow(49*mib), true)
		assert.Equal(t, "evicted", evicted(), "--xxx")
	})
}

func TestRoleWithinItsShareLosesNothingToItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(90 * mib)
		stillest := open(t, b, "a", 10)
		first, second := open(t, b, "b", 40), open(t, b, "b", 40)
		assert.Equal(t, "grown", open(t, b, "a", 0).TryGrow(mib), true)
		assert.Equal(t, "evicted", evictions(stillest, first, second), "-x-")
	})
}

func TestSmallHoldsAreEvictedLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(256 * mib)
		small, large := open(t, b, "", 1), open(t, b, "", 100)
		moving := open(t, b, "", 155).move(t, 10*mib)
		time.Sleep(stallAfter)
		open(t, b, "", 100).move(t, 10*mib)
		assert.Equal(t, "evicted for a large one", evictions(small, large, moving), "-x-")
		assert.Equal(t, "grown", open(t, b, "", 0).TryGrow(mib), true)
		assert.Equal(t, "evicted once all others move", evictions(small, large, moving), "xx-")
	})
}

// The bodies need many times the budget, and all are half read at once.
func TestMovingBodiesAllFinishWithinTheBound(t *testing.T) {
	const size, largest = 16 * mib, 8 * mib
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			b := New(size)
			var bodies sync.WaitGroup
			for i := range uint64(40) {
				random := rand.New(rand.NewPCG(seed, i))
				stalls := random.IntN(5) == 0
				h := open(t, b, "a", 0)
				bodies.Go(func() {
					for range 1 + random.IntN(largest/mib) {
						err := h.Grow(t.Context(), mib)
						b.mu.Lock()
						if b.used > size+largest {
							err = errors.New("the bound is exceeded")
						}
						b.mu.Unlock()
						if err != nil {
							t.Errorf("seed %d, body %d: %v", seed, i, err)
						}
						time.Sleep(time.Duration(random.Int64N(int64(stallAfter))))
						h.Moved(mib)
					}
					if !stalls {
						h.Release()
					}
				})
			}
			bodies.Wait()
		})
	}
}
