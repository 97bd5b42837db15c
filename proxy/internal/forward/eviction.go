package forward

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// An eviction ends an exchange whose memory a budget has taken. Unlike a cut, it leaves the
// client's connection open for a refusal, unless the answer has begun.
type eviction struct {
	client *http.ResponseController
	upload *upload // nil if the request has no body
	cancel context.CancelFunc

	mu      sync.Mutex
	phase   phase
	refusal error
}

// A phase decides what an eviction does to the client.
type phase int

const (
	asking    phase = iota // The client can still get a refusal.
	answering              // The answer is broken off.
	finished               // The handler is about to return, so its client is left alone.
)

// evict interrupts whatever the exchange waits for. It does not block.
func (e *eviction) evict(refusal error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == finished || e.refusal != nil {
		return
	}
	e.refusal = refusal
	e.cancel()
	// Setting a deadline fails only once the connection is closed.
	if e.upload != nil && !e.upload.whole.Load() {
		_ = e.client.SetReadDeadline(time.Now())
	}
	if e.phase == answering {
		_ = e.client.SetWriteDeadline(time.Now())
	}
}

// enter starts a phase, and returns what cause does.
func (e *eviction) enter(next phase) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.phase = next
	return e.refusal
}

// cause returns the refusal of an exchange that has been evicted, or nil.
func (e *eviction) cause() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.refusal
}

// OutOfMemory returns the refusal for a request that lost its part of a memory budget, or
// found no room in it. Clients retry its status. limit names the budget, and says why.
func OutOfMemory(limit string) error { return quota.NoRoom(limit) }
