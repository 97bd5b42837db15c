package budget_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/fetchgate/fetchgate/internal/budget"
	"github.com/fetchgate/fetchgate/test/assert"
)

// A claim is a call of Reserve, which may still be waiting.
type claim struct {
	cancel context.CancelFunc
	result chan *budget.Reservation // has nil after an error
}

func reserve(t *testing.T, b *budget.Budget, role string, bytes int) claim {
	ctx, cancel := context.WithCancel(t.Context())
	c := claim{cancel, make(chan *budget.Reservation, 1)}
	go func() {
		reservation, _ := b.Reserve(ctx, role, bytes)
		c.result <- reservation
	}()
	synctest.Wait()
	return c
}

func (c claim) waits() bool {
	synctest.Wait()
	return len(c.result) == 0
}

func TestRoleHoldsHalfAndAllHoldTheWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first := reserve(t, b, "a", 50)
		assert.Equal(t, "half waits", first.waits(), false)
		assert.Equal(t, "more than half waits", reserve(t, b, "a", 1).waits(), true)
		assert.Equal(t, "a second role waits", reserve(t, b, "b", 50).waits(), false)
		third := reserve(t, b, "c", 1)
		assert.Equal(t, "more than the whole waits", third.waits(), true)
		first.cancel()
		assert.Equal(t, "it waits after another has ended", third.waits(), false)
	})
}

func TestClaimsAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		held := <-reserve(t, b, "a", 40).result
		large := reserve(t, b, "a", 30)
		small := reserve(t, b, "a", 5)
		assert.Equal(t, "a small claim waits behind a large one", small.waits(), true)
		held.Shrink(20)
		assert.Equal(t, "the large one waits", large.waits(), false)
		assert.Equal(t, "the small one waits", small.waits(), true)
	})
}

func TestBytesAreGivenBackOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first := reserve(t, b, "a", 50)
		held := <-first.result
		held.Shrink(60)
		held.Release()
		held.Release()
		first.cancel()
		assert.Equal(t, "half waits", reserve(t, b, "a", 50).waits(), false)
		assert.Equal(t, "more than half waits", reserve(t, b, "a", 1).waits(), true)
	})
}

func TestCancelledWaitKeepsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first := reserve(t, b, "a", 50)
		reserve(t, b, "b", 50)
		cancelled := reserve(t, b, "c", 50)
		cancelled.cancel()
		assert.Equal(t, "its reservation", <-cancelled.result, nil)
		first.cancel()
		assert.Equal(t, "the role's next claim waits", reserve(t, b, "c", 50).waits(), false)
	})
}
