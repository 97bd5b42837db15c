// Package relay copies bytes between two connections, in both directions. It
// knows nothing of what they carry.
//
// [Start] runs one stream (stream.go) for each direction. On Linux, a stream splices bulk
// transfers through a pipe, and gives its goroutine up to a [Poller] while it is quiet.
package relay

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// maxDiscardBytes is how much one end may still send once the other is gone.
const maxDiscardBytes = 64 << 20

// A Limit counts n bytes that are about to be sent, and reports whether they may be.
type Limit func(n int) bool

// A Screen sees each chunk of one direction and chooses what to forward, until it is done.
type Screen func(chunk []byte) (forward []byte, done bool, err error)

// A Counter counts the bytes that one direction has delivered.
type Counter struct {
	atomic.Int64
	taken atomic.Int64 // A relay adds bytes here before it writes them.
}

// HasPending reports whether source has sent bytes that are still to be delivered, because
// a relay is writing them or because nobody has read them yet.
func (c *Counter) HasPending(source net.Conn) bool {
	return c.taken.Load() > c.Load() || askSocket(source, hasUnread)
}

// A Direction describes one half of a tunnel.
type Direction struct {
	Counter *Counter
	Limit   Limit  // may be nil
	Screen  Screen // may be nil
	Ended   func() // called when the source has no more to send; may be nil
}

// A Tunnel describes a relay between two connections.
type Tunnel struct {
	Client   net.Conn
	Origin   net.Conn
	Up       Direction
	Down     Direction
	Poller   *Poller // may be nil
	Finished func()  // called once, when both connections have been closed
}

// Start sends checked to the origin as it is, and then relays unchecked and all
// that follows. It keeps neither slice, and returns at once, so that the caller's
// large stack and buffers can be freed. stop cuts the relay, without blocking.
func Start(t Tunnel, checked, unchecked []byte) (stop func()) {
	r := &relay{
		up:       stream{Direction: t.Up, src: t.Client, dst: t.Origin},
		down:     stream{Direction: t.Down, src: t.Origin, dst: t.Client},
		finished: t.Finished,
		poller:   t.Poller,
	}
	r.up.relay = r
	r.down.relay = r
	if err := r.up.write(checked); err != nil {
		go r.finish(&r.up, err)
	} else {
		go r.run(&r.up, bytes.Clone(unchecked))
	}
	go r.run(&r.down, nil)
	return r.cut
}

// A relay is a Tunnel that has started.
type relay struct {
	up       stream
	down     stream
	ended    atomic.Int32 // counts the directions that are finished
	finished func()
	poller   *Poller
}

// run forwards first, and then the rest of one direction.
func (r *relay) run(s *stream, first []byte) {
	var err error
	if len(first) > 0 {
		err = s.forward(first)
	}
	if err == nil {
		err = s.copy()
	}
	if errors.Is(err, errQuiet) && r.poller != nil {
		r.poller.park(s)
		return
	}
	r.finish(s, err)
}

// finish ends one direction, and passes on how it ended. The second call ends the tunnel.
func (r *relay) finish(s *stream, err error) {
	if s.Ended != nil {
		s.Ended()
	}
	if err == nil {
		err = r.opposite(s).receiverFailure()
	}
	s.isWhole.Store(err == nil)
	if err != nil && !errors.Is(err, errWrite) {
		flush(s.dst)
		r.cut()
	}

	directionsEnded := r.ended.Add(1)
	switch {
	case directionsEnded == 2:
		r.closeBoth()
		r.finished()
	case errors.Is(err, errWrite):
		// What the peer sent before it left is still to be delivered, to an
		// end that may not read until its own write is done.
		_ = s.src.SetReadDeadline(time.Time{}) // On a closed connection, the copy fails too.
		if _, err := io.CopyN(io.Discard, s.src, maxDiscardBytes); err == nil {
			r.cut()
		}
	case err == nil:
		// If the peer has left, the other direction ends once it has delivered the rest.
		if err := s.closeWrite(); err != nil && !isDisconnected(s.dst) {
			r.cut()
		}
	}
}

func (r *relay) opposite(s *stream) *stream {
	if s == &r.up {
		return &r.down
	}
	return &r.up
}

// cut ends the tunnel early. An end that has not been sent all of its stream gets a
// reset, since it would take a clean end to mean that there was no more.
func (r *relay) cut() {
	for _, s := range []*stream{&r.up, &r.down} {
		if !s.isWhole.Load() {
			resetOnClose(s.dst)
		}
	}
	r.closeBoth()
}

func (r *relay) closeBoth() {
	r.up.dst.Close()
	r.up.src.Close()
	r.poller.wake(&r.up)
	r.poller.wake(&r.down)
}
