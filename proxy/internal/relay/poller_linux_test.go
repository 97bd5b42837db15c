package relay

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// quietStream returns the one direction of a relay that is left. done is closed when it ends.
func quietStream(t *testing.T, p *Poller) (s *stream, done chan struct{}) {
	t.Helper()
	ln := rig.Listen(t, "127.0.0.1:0")
	done = make(chan struct{})
	r := &relay{poller: p, finished: func() { close(done) }}
	r.up = stream{src: socket.Dial(t, ln), dst: socket.Dial(t, ln), relay: r}
	r.ended.Store(1)
	return &r.up, done
}

func awaitDone(t *testing.T, done chan struct{}) {
	t.Helper()
	rig.Eventually(t, "the relay to end", func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
}

func TestStopJustBeforeParking(t *testing.T) {
	p := NewPoller()
	defer p.Close()
	s, done := quietStream(t, p)
	s.relay.closeBoth()
	p.park(s)
	awaitDone(t, done)
}

func TestTicketInUseIsNotGivenAgain(t *testing.T) {
	p := NewPoller()
	defer p.Close()
	first, done := quietStream(t, p)
	second, _ := quietStream(t, p)
	defer second.relay.closeBoth()
	p.park(first)
	p.next = first.ticket - 1 // This is where the numbers stand once they have come round.
	p.park(second)
	assert.Equal(t, "the tickets are the same", first.ticket == second.ticket, false)
	first.relay.closeBoth()
	awaitDone(t, done)
}
