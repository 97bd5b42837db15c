package origin

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/test/assert"
)

const (
	recordBytes = 16 << 10
	testWindow  = 4 << 20
)

// A pumpedThrottle is read as net/http would, from an origin that sends what it is told to.
type pumpedThrottle struct {
	*throttle
	origin net.Conn
	read   atomic.Int64
}

func newPumpedThrottle(t *testing.T, b *budget.Budget) *pumpedThrottle {
	near, far := net.Pipe()
	t.Cleanup(func() { far.Close() })
	m := &pumpedThrottle{throttle: &throttle{Conn: near, window: testWindow, budget: b}, origin: far}
	go func() {
		for buf := make([]byte, recordBytes); ; {
			n, err := m.Read(buf)
			if err != nil {
				return
			}
			m.read.Add(int64(n))
		}
	}()
	return m
}

func (m *pumpedThrottle) send(bytes int) {
	go func() { _, _ = m.origin.Write(make([]byte, bytes)) }() // The test may end first.
}

func (m *pumpedThrottle) readByNow() int64 {
	synctest.Wait()
	return m.read.Load()
}

// open returns a stream that waits for its head, and a context that its eviction ends.
func (m *pumpedThrottle) open(t *testing.T) (*throttledStream, context.Context) {
	ctx, evict := context.WithCancelCause(t.Context())
	s := m.addStream("", &Request{Evict: evict})
	context.AfterFunc(ctx, s.remove)
	return s, ctx
}

func TestPausedAnswerStaysInTheSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newPumpedThrottle(t, budget.New(testWindow))
		s, _ := m.open(t)
		s.headReceived(false)
		m.send(testWindow)
		assert.Equal(t, "read while it pauses", m.readByNow(), bufferStep+recordBytes)
		s.endRead(recordBytes, false)
		assert.Equal(t, "read once it has taken some", m.readByNow(), bufferStep+2*recordBytes)
		s.remove()
		assert.Equal(t, "read once it has left", m.readByNow(), testWindow)
	})
}

func TestPausedAnswerDoesNotHoldUpItsOwnUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newPumpedThrottle(t, budget.New(testWindow))
		s, _ := m.open(t)
		m.update(func() { s.sending = true })
		s.headReceived(false)
		m.send(testWindow)
		assert.Equal(t, "read", m.readByNow(), testWindow)
	})
}

func TestAnswersThatAreReadPastCountAgainstTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(2 * testWindow)
		readPast := func() (*throttledStream, context.Context) {
			m := newPumpedThrottle(t, b)
			paused, ctx := m.open(t)
			paused.headReceived(false)
			m.open(t)
			m.send(3 * testWindow)
			assert.Equal(t, "read for the stream that waits", m.readByNow(), 3*testWindow)
			time.Sleep(time.Minute)
			return paused, ctx
		}
		resumed, resumedContext := readPast()
		_, first := readPast()
		resumed.endRead(1, true)
		_, second := readPast()
		assert.Equal(t, "the first, while there is room", context.Cause(first), nil)
		readPast()
		assert.Equal(t, "the first", context.Cause(first), error(errBufferEvicted))
		assert.Equal(t, "the second", context.Cause(second), nil)
		assert.Equal(t, "the one that resumed", context.Cause(resumedContext), nil)
	})
}
