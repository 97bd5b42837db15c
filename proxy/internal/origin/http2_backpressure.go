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

// backlogStep is how much of each answer may wait for its client outside the budget. It is
// also the unit in which more is reserved.
const backlogStep = narrowWindow

// A stream that waits for its origin at this age is a long poll, a feed or a download whose
// client keeps up.
const settledAge = time.Second

// backlogs bounds what net/http holds of all the answers that wait for their clients.
var backlogs = budget.New(128 << 20)

var errBacklogEvicted = &policy.Refusal{
	Reason: policy.LimitExceeded,
	Detail: "the memory for HTTP/2 answers, which was full while this one stood still",
}

// A meter stands between net/http and an HTTP/2 connection. net/http would read a whole
// window of an answer whose client has paused. The meter leaves that in the socket, as
// HTTP/1.1 does, unless another stream needs what comes behind it. Then the budget pays.
type meter struct {
	net.Conn
	window int64 // of each stream
	budget *budget.Budget

	mu       sync.Mutex
	received int64
	streams  []*meteredStream
	wake     context.CancelFunc // ends the wait of Read; nil if there is none
}

// A meteredStream is one request on a meter, whose lock guards its fields.
type meteredStream struct {
	meter *meter
	hold  *budget.Hold
	since time.Time

	events  bool // Its answer is an event stream.
	waiting bool // for the answer's head, or for more of its body
	sending bool // The request's body needs the origin's window updates.
	// taken is the part of the meter's received bytes that is known not to wait in this stream.
	taken int64
	held  int64
}

// Read waits until every stream could take more.
func (m *meter) Read(p []byte) (int, error) {
	m.mu.Lock()
	for s := m.furthestBehind(); s != nil; s = m.furthestBehind() {
		m.await(s)
	}
	m.mu.Unlock()

	n, err := m.Conn.Read(p)

	m.mu.Lock()
	endsStep := m.received%backlogStep+int64(n) >= backlogStep
	m.received += int64(n)
	m.mu.Unlock()
	if endsStep {
		// A stream that has its bytes counts as waiting until its goroutine has run.
		runtime.Gosched()
	}
	return n, err
}

// excess is how much may be waiting in s beyond what it is allowed. The meter cannot tell
// whose bytes it has read, so it assumes the worst.
func (s *meteredStream) excess() int64 {
	return min(s.meter.received-s.taken, s.meter.window) - backlogStep - s.held
}

// furthestBehind returns the stream with the largest excess, or nil if none has any.
func (m *meter) furthestBehind() (behind *meteredStream) {
	for _, s := range m.streams {
		if !s.waiting && s.excess() > 0 && (behind == nil || s.excess() > behind.excess()) {
			behind = s
		}
	}
	return behind
}

// await unlocks the meter until a stream changes, or until s has more of the budget. That is
// asked for only if another stream needs the connection, or s is well past its allowance.
func (m *meter) await(s *meteredStream) {
	changed, wake := context.WithCancel(context.Background())
	defer wake()
	m.wake = wake
	needed := slices.ContainsFunc(m.streams, func(s *meteredStream) bool { return s.waiting || s.sending })
	mustGrow := needed || s.excess() > 2*backlogStep
	m.mu.Unlock()

	// Grow also fails for a stream that was evicted, which is about to leave.
	grown := mustGrow && s.hold.Grow(changed, backlogStep) == nil
	if !grown {
		<-changed.Done()
	}

	m.mu.Lock()
	m.wake = nil
	if grown {
		s.held += backlogStep
	}
}

// update changes the meter's streams under its lock, and lets Read look at them again.
func (m *meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.wake != nil {
		m.wake()
	}
}

// join adds a stream that is about to send call, until it leaves.
func (m *meter) join(role string, call *Call) *meteredStream {
	evict := call.Evict
	s := &meteredStream{meter: m, since: time.Now(), waiting: true, sending: call.Body != nil}
	s.hold = m.budget.Open(role, func() { evict(errBacklogEvicted) })
	m.update(func() {
		s.taken = m.received
		m.streams = append(m.streams, s)
	})
	return s
}

// lightStreams counts the streams that are unlikely to fill their windows.
func (m *meter) lightStreams() (light int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		if s.events || s.waiting && time.Since(s.since) >= settledAge {
			light++
		}
	}
	return light
}

func (s *meteredStream) carriesEvents() { s.meter.update(func() { s.events = true }) }

func (s *meteredStream) leave() {
	m := s.meter
	m.update(func() {
		m.streams = slices.DeleteFunc(m.streams, func(other *meteredStream) bool { return other == s })
	})
	s.hold.Release()
}

func (s *meteredStream) setWaiting(waiting bool) { s.meter.update(func() { s.waiting = waiting }) }

func (s *meteredStream) sent() { s.meter.update(func() { s.sending = false }) }

// took ends a wait for the body, which has yielded n bytes, and perhaps all that had come.
func (s *meteredStream) took(n int, all bool) {
	var surplus int64
	s.meter.update(func() {
		s.waiting = false
		s.taken += int64(n)
		if all {
			s.taken = s.meter.received
		}
		surplus = min(max(-s.excess(), 0), s.held)
		s.held -= surplus
	})
	s.hold.Moved(n)
	s.hold.Shrink(int(surplus))
}
