package forward

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// An eviction ends an exchange whose memory a budget has taken. Unlike a cut, it leaves the
// client's connection open for a refusal, unless the answer has begun.
type eviction struct {
	client *http.ResponseController
	upload *upload // nil if the request has no body
	cancel context.CancelFunc

	mu        sync.Mutex
	answering bool
	finished  bool
	refusal   error
}

// evict interrupts whatever the exchange waits for. It does not block.
func (e *eviction) evict(refusal error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished || e.refusal != nil {
		return
	}
	e.refusal = refusal
	e.cancel()
	// Setting a deadline fails only once the connection is closed.
	if e.upload != nil && !e.upload.whole.Load() {
		_ = e.client.SetReadDeadline(time.Now())
	}
	if e.answering {
		_ = e.client.SetWriteDeadline(time.Now())
	}
}

// beginAnswer fails if the exchange has been evicted. After it, an eviction can only
// break the answer off.
func (e *eviction) beginAnswer() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answering = true
	return e.refusal
}

// cause returns the refusal of an exchange that has been evicted, or nil.
func (e *eviction) cause() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.refusal
}

// finish returns what cause does. The handler is about to return, so from now on an
// eviction leaves its client alone.
func (e *eviction) finish() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finished = true
	return e.refusal
}

// OutOfMemory returns the refusal for a request that lost its part of a memory budget, or
// found no room in it. Clients retry its status. limit names the budget, and says why.
func OutOfMemory(limit string) error {
	return &policy.Refusal{
		Reason: policy.LimitExceeded,
		Detail: limit,
		Response: policy.Response{
			Status:     http.StatusServiceUnavailable,
			ErrorType:  policy.ConnectionLimit,
			RetryAfter: time.Second,
		},
	}
}
