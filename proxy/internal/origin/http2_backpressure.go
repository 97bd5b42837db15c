package origin

import (
	"context"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
)

// This file bounds the memory of HTTP/2 answers whose clients have stopped reading.
//
// Over HTTP/1.1, such an answer stays in the socket, and TCP slows the origin down. Over
// HTTP/2, net/http reads on, and buffers up to a whole window for each stream. So a throttle
// pauses net/http's reads while any stream has too much buffered. A pause stops every stream
// of the connection, so if another needs what comes next, the throttle reads on, and charges
// the stalled stream's buffer to a budget. When that is full, it evicts a stalled stream.
//
// The throttle parses no frames. It assumes the worst: that every byte read since a stream
// last emptied its buffer belongs to that stream.

// bufferStep is how much each stream may buffer outside the budget. It is also the unit in
// which more is reserved.
const bufferStep = narrowWindow

// A stream that waits for its origin at this age is a long poll, a feed or a download whose
// client keeps up.
const settledAge = time.Second

// streamBuffers bounds what net/http holds of all the answers that wait for their clients.
var streamBuffers = budget.New(128 << 20)

var errBufferEvicted = &policy.Refusal{
	Reason: policy.LimitExceeded,
	Detail: "the memory for HTTP/2 answers, which was full while this one stood still",
}

// A throttle wraps an HTTP/2 connection, and delays net/http's reads from it.
type throttle struct {
	net.Conn
	window int64 // It is the receive window of each stream.
	budget *budget.Budget

	mu       sync.Mutex
	received int64
	streams  []*throttledStream
	wake     context.CancelFunc // It ends a pause, and is nil if there is none.
}

// A throttledStream is one request on a throttle, whose lock guards its fields.
type throttledStream struct {
	throttle *throttle
	hold     *budget.Hold
	started  time.Time

	isEventStream bool
	waiting       bool  // Its reader waits for the answer's head, or for more of its body.
	sending       bool  // The request's body needs the origin's window updates.
	cleared       int64 // So many of the received bytes are known not to be in its buffer.
	reserved      int64 // It has so many bytes of the budget.
}

// Read waits until every stream could take more.
func (t *throttle) Read(p []byte) (int, error) {
	t.mu.Lock()
	for s := t.furthestBehind(); s != nil; s = t.furthestBehind() {
		t.pauseFor(s)
	}
	t.mu.Unlock()

	n, err := t.Conn.Read(p)

	t.mu.Lock()
	endsStep := t.received%bufferStep+int64(n) >= bufferStep
	t.received += int64(n)
	t.mu.Unlock()
	if endsStep {
		// A stream that has its bytes counts as waiting until its goroutine has run.
		runtime.Gosched()
	}
	return n, err
}

// excess is how much s may have buffered beyond what it is allowed.
func (s *throttledStream) excess() int64 {
	buffered := min(s.throttle.received-s.cleared, s.throttle.window)
	allowed := bufferStep + s.reserved
	return buffered - allowed
}

// furthestBehind returns the stream with the largest excess, or nil if none has any.
func (t *throttle) furthestBehind() (behind *throttledStream) {
	for _, s := range t.streams {
		if !s.waiting && s.excess() > 0 && (behind == nil || s.excess() > behind.excess()) {
			behind = s
		}
	}
	return behind
}

func (s *throttledStream) needsConnection() bool { return s.waiting || s.sending }

// pauseFor unlocks the throttle until a stream changes, or until s has more of the budget. That
// is asked for only if some stream needs the connection, or s is well past its allowance.
func (t *throttle) pauseFor(s *throttledStream) {
	changed, wake := context.WithCancel(context.Background())
	defer wake()
	t.wake = wake
	mustGrow := slices.ContainsFunc(t.streams, (*throttledStream).needsConnection) || s.excess() > 2*bufferStep
	t.mu.Unlock()

	// Grow also fails for a stream that was evicted, which is about to be removed.
	grown := mustGrow && s.hold.Grow(changed, bufferStep) == nil
	if !grown {
		<-changed.Done()
	}

	t.mu.Lock()
	t.wake = nil
	if grown {
		s.reserved += bufferStep
	}
}

// update changes the throttle's streams under its lock, and lets Read look at them again.
func (t *throttle) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if t.wake != nil {
		t.wake()
	}
}

// addStream adds a stream that is about to send r. The caller must remove it.
func (t *throttle) addStream(role string, r *Request) *throttledStream {
	evict := r.Evict
	s := &throttledStream{throttle: t, started: time.Now(), waiting: true, sending: r.Body != nil}
	s.hold = t.budget.Open(role, func() { evict(errBufferEvicted) })
	t.update(func() {
		s.cleared = t.received
		t.streams = append(t.streams, s)
	})
	return s
}

// lightStreams counts the streams that are unlikely to fill their windows.
func (t *throttle) lightStreams() (light int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams {
		if s.isEventStream || s.waiting && time.Since(s.started) >= settledAge {
			light++
		}
	}
	return light
}

func (s *throttledStream) remove() {
	t := s.throttle
	t.update(func() {
		t.streams = slices.DeleteFunc(t.streams, func(other *throttledStream) bool { return other == s })
	})
	s.hold.Release()
}

func (s *throttledStream) requestSent() { s.throttle.update(func() { s.sending = false }) }

func (s *throttledStream) headReceived(isEventStream bool) {
	s.throttle.update(func() {
		s.waiting = false
		s.isEventStream = isEventStream
	})
}

// beginRead and endRead go round each read of the answer's body.
func (s *throttledStream) beginRead() { s.throttle.update(func() { s.waiting = true }) }

// endRead is told how many bytes the read gave, and whether it emptied the stream's buffer.
func (s *throttledStream) endRead(n int, emptied bool) {
	var surplus int64
	s.throttle.update(func() {
		s.waiting = false
		s.cleared += int64(n)
		if emptied {
			s.cleared = s.throttle.received
		}
		surplus = min(max(-s.excess(), 0), s.reserved)
		s.reserved -= surplus
	})
	s.hold.Moved(n)
	s.hold.Shrink(int(surplus))
}
