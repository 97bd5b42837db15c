package flow

import (
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// This file keeps tunnels that never start TLS from using up the proxy's connections.

const (
	// slowHello is how long a tunnel may go without a ClientHello while slots are short.
	slowHello = 500 * time.Millisecond
	evictWait = 20 * time.Millisecond
	// maxEvictWaits gives a busy machine time to free an evicted client's slot.
	maxEvictWaits = 10
)

// AwaitHello marks a tunnel as one that may be evicted, or as one that no longer may.
func (f *Flow) AwaitHello(waiting bool) {
	t := f.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if waiting {
		t.awaitingHello[f] = time.Now()
	} else {
		delete(t.awaitingHello, f)
	}
}

// openOrEvict opens a connection for usage, and tries again if it found no slot and some
// could be freed.
func (t *Table) openOrEvict(usage *quota.Usage) error {
	err := usage.OpenConnection()
	if !quota.IsFull(err) {
		return err
	}
	var only *quota.Usage
	if quota.IsRoleFull(err) {
		only = usage // No other role's slot would help.
	}
	if !t.evictSlowHellos(only) {
		return err
	}
	for range maxEvictWaits {
		time.Sleep(evictWait)
		err = usage.OpenConnection()
		if !quota.IsFull(err) {
			break
		}
	}
	return err
}

// An eviction is one look for clients that are slow to start TLS.
type eviction struct {
	at       time.Time
	foundAny bool
}

// evictSlowHellos hangs up on the clients that are slow to start TLS: those of one role, or
// all if only is nil. It reports whether any was hung up on so lately that its slot is about
// to be free.
func (t *Table) evictSlowHellos(only *quota.Usage) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if last := t.lastEviction[only]; now.Sub(last.at) < evictWait {
		return last.foundAny
	}
	foundAny := false
	for f, since := range t.awaitingHello {
		if now.Sub(since) >= slowHello && (only == nil || f.Usage == only) {
			f.client.Socket.Close()
			foundAny = true
		}
	}
	t.lastEviction[only] = eviction{at: now, foundAny: foundAny}
	return foundAny
}
