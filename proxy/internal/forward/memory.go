package forward

import (
	"net/http"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/notice"
)

// OutOfMemory returns the refusal for a request that lost its part of a memory budget, or
// found no room in it. Clients retry its status. limit names the budget, and says why.
func OutOfMemory(limit string) error {
	return &notice.StatusError{
		Refusal:    policy.Refusal{Reason: policy.LimitExceeded, Detail: limit},
		Status:     http.StatusServiceUnavailable,
		Kind:       notice.ConnectionLimit,
		RetryAfter: time.Second,
	}
}
