package flow

import (
	"context"
	"math"

	"github.com/fetchgate/fetchgate/policy"
)

// A fetch is a request that the proxy makes on its own behalf. It goes on whatever its
// client does, so that the origin learns nothing from how it ends.

// allFetches is the weight of a pause. Each open fetch weighs 1.
const allFetches = math.MaxInt64

// stopsAFetch is true of the cuts that only the operator can bring about.
func stopsAFetch(reason policy.Reason) bool {
	return reason == policy.Revoked || reason == policy.Shutdown
}

// BeginFetch makes a request a fetch, and counts it against its role's limits. The result
// keeps the values of client, but ends only with EndFetch, a revocation or a shutdown.
func (f *Flow) BeginFetch(client context.Context) (context.Context, error) {
	if f.table.fetches.Acquire(client, 1) != nil {
		return nil, ClientClosed("the response", nil)
	}
	if err := f.Usage.OpenFetch(); err != nil {
		f.table.fetches.Release(1)
		return nil, err
	}
	ctx, stop := context.WithCancelCause(context.WithoutCancel(client))
	f.mu.Lock()
	f.stopFetch = stop
	f.mu.Unlock()
	// This comes last, so that every cut is either seen here or finds stopFetch.
	if err := f.cutOr(nil); err != nil {
		f.EndFetch()
		return nil, err
	}
	return ctx, nil
}

// EndFetch must be called once, when a fetch has finished with its origin.
func (f *Flow) EndFetch() {
	f.stopFetch(nil)
	f.Usage.CloseFetch()
	f.table.fetches.Release(1)
}

// IsFetch reports whether BeginFetch has been called. It is for the goroutine that did so.
func (f *Flow) IsFetch() bool { return f.stopFetch != nil }

// ReleaseClient says that a fetch has finished with its client, whose connection may go
// on to other requests. A cut so far stays in its record, and no later one reaches the client.
func (f *Flow) ReleaseClient() {
	cut := f.cutOr(nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.clientReleased = true
	if cut != nil && f.cutFor == "" {
		f.cutFor = policy.RefusalIn(cut).Reason
	}
}

// PauseFetches waits for the open fetches, and makes new ones wait until resume is called.
// If ctx ends first, nothing is paused.
func (t *Table) PauseFetches(ctx context.Context) (resume func()) {
	if t.fetches.Acquire(ctx, allFetches) != nil {
		return func() {}
	}
	return func() { t.fetches.Release(allFetches) }
}
