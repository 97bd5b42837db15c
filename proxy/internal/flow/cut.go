package flow

import (
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// This file interrupts flows that are under way.

// OnCut replaces the way to interrupt the flow. interrupt must not block.
func (f *Flow) OnCut(interrupt func(policy.Reason)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.interrupt = interrupt
	if f.cutFor != "" {
		interrupt(f.cutFor)
	}
}

// Cut interrupts the flow. If it is called again, the first reason stands.
func (f *Flow) Cut(reason policy.Reason) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopFetch != nil && stopsAFetch(reason) {
		f.stopFetch(&policy.Refusal{Reason: reason})
	}
	if f.state == Ended || f.cutFor != "" || f.clientReleased {
		return
	}
	f.cutFor = reason
	if f.interrupt != nil {
		f.interrupt(reason)
		return
	}
	f.client.Socket.Close()
	if f.origin != nil {
		f.origin.Close()
	}
}

// cutOr returns the refusal for a cut, of which err would be only an effect, or else err.
// A request is cut along with its tunnel.
func (f *Flow) cutOr(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cutFor != "" {
		return &policy.Refusal{Reason: f.cutFor}
	}
	if f.InTunnel() && !f.clientReleased {
		return f.tunnel.cutOr(err)
	}
	return err
}

// CountUpload counts bytes that are about to be sent to the origin. Past the
// role's limit, it cuts the client's connection and reports false.
func (f *Flow) CountUpload(n int) bool {
	uploaded := f.client.uploaded.Add(int64(n))
	limit := f.Usage.UploadLimit()
	if limit == 0 || uploaded <= limit {
		return true
	}
	f.Cut(policy.LimitExceeded)
	if f.InTunnel() {
		f.tunnel.Cut(policy.LimitExceeded)
	}
	return false
}

// WatchForIdle applies the idle timeout from now on, and not only from Allow.
func (f *Flow) WatchForIdle() { f.mayIdle.Store(true) }

// CutAll cuts every flow.
func (t *Table) CutAll(reason policy.Reason) {
	for _, f := range t.all() {
		f.Cut(reason)
	}
}

// An activity is a flow's byte count as CutIdle last saw it.
type activity struct {
	bytes      int64
	quietSince time.Time // zero until the flow has been seen once
}

// CutIdle cuts the open flows that have moved no byte for timeout. One goroutine
// calls it now and then, which spares the relay a clock and a timer for each read.
func (t *Table) CutIdle(timeout time.Duration) {
	now := time.Now()
	for _, f := range t.all() {
		if !f.mayIdle.Load() {
			continue
		}
		isNew := f.activity.quietSince.IsZero()
		if isNew {
			// Most tunnels end before they get here, and are spared these calls.
			relay.KeepAlive(f.client.Socket)
			relay.KeepAlive(f.origin)
		}
		bytes := f.Up.Load() + f.Down.Load()
		if isNew || bytes != f.activity.bytes {
			f.activity = activity{bytes: bytes, quietSince: now}
		} else if now.Sub(f.activity.quietSince) >= timeout {
			f.Cut(policy.Idle)
		}
	}
}
