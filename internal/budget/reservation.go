package budget

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Reservation is part of a budget. It is safe for concurrent use.
type Reservation struct {
	all  *semaphore.Weighted
	role *semaphore.Weighted

	mu    sync.Mutex
	bytes int64
}

// Reserve waits until bytes are free, in the order of arrival. A request must reserve
// only once, so that no two wait for what the other holds. The end of ctx releases it.
func (b *Budget) Reserve(ctx context.Context, role string, bytes int) (*Reservation, error) {
	r := &Reservation{all: b.all, role: b.shareOf(role), bytes: int64(bytes)}
	if err := r.role.Acquire(ctx, r.bytes); err != nil {
		return nil, err
	}
	if err := r.all.Acquire(ctx, r.bytes); err != nil {
		r.role.Release(r.bytes)
		return nil, err
	}
	context.AfterFunc(ctx, r.Release)
	return r, nil
}

func (b *Budget) shareOf(role string) *semaphore.Weighted {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shares[role] == nil {
		b.shares[role] = semaphore.NewWeighted(b.size / 2)
	}
	return b.shares[role]
}

// Shrink gives back all but bytes.
func (r *Reservation) Shrink(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	surplus := max(r.bytes-int64(bytes), 0)
	r.bytes -= surplus
	r.all.Release(surplus)
	r.role.Release(surplus)
}

// Release gives back all that is left. It may be called again.
func (r *Reservation) Release() { r.Shrink(0) }
