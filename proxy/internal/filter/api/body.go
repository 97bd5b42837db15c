package api

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// freeBytes of each body are outside the budget, so that small requests never wait.
const freeBytes = 64 << 10

var errEvicted = forward.OutOfMemory("the memory for API calls, which was full while this one stood still")

// A body holds the start of a request's body while a protocol reads it.
type body struct {
	request *forward.Outgoing
	limit   int
	budget  *budget.Budget

	held  []byte
	ended bool
	err   error        // The client did not deliver the body, or it was evicted.
	hold  *budget.Hold // nil while freeBytes are enough
}

// Peek implements protocol.Body.
func (b *body) Peek(n int) ([]byte, error) {
	for len(b.held) < n && !b.ended && b.err == nil {
		b.err = b.readMore()
	}
	return b.held[:min(n, len(b.held))], b.err
}

// All implements protocol.Body.
func (b *body) All() ([]byte, error) {
	if b.request.Length <= int64(b.limit) {
		all, err := b.Peek(b.limit + 1)
		if b.hold != nil {
			// On a busy machine, judging a large body takes long enough to look like a stall.
			b.hold.SetWorking(true)
		}
		if len(all) <= b.limit {
			return all, err
		}
	}
	return nil, fmt.Errorf("the body is larger than %d MiB", b.limit>>20)
}

func (b *body) readMore() error {
	if len(b.held) == cap(b.held) {
		if err := b.grow(); err != nil {
			return err
		}
	}
	n, err := b.request.Body.Read(b.held[len(b.held):cap(b.held)])
	b.held = b.held[:len(b.held)+n]
	if b.hold != nil {
		b.hold.Moved(n)
	}
	if errors.Is(err, io.EOF) {
		b.ended = true
		return nil
	}
	return err
}

// grow makes room for more. The room follows what has come, and not what was announced.
func (b *body) grow() error {
	// One byte more than may come shows where the body ends.
	most := b.limit + 1
	if b.request.Length >= 0 {
		most = int(min(b.request.Length+1, int64(most)))
	}
	size := min(max(2*len(b.held), freeBytes), most)
	if most <= 3*len(b.held) {
		size = most // This saves copying nearly all of it once more.
	}
	if size <= len(b.held) {
		return errors.New("the body is longer than its Content-Length")
	}
	if size > freeBytes {
		if err := b.reserve(size - len(b.held)); err != nil {
			return err
		}
	}
	b.held = append(make([]byte, 0, size), b.held...)
	return nil
}

func (b *body) reserve(bytes int) error {
	r := b.request
	if b.hold == nil {
		// An evicted request ends at once, and its bytes go with it.
		b.hold = b.budget.Open(r.Flow.Role(), func() { r.Evict(errEvicted) })
		context.AfterFunc(r.Context, b.hold.Release)
	}
	err := b.hold.Grow(r.Context, bytes)
	if errors.Is(err, budget.ErrEvicted) {
		return errEvicted
	}
	return err
}

// handOver puts what was read back in front of the request's body.
func (b *body) handOver() error {
	if b.hold != nil {
		b.hold.SetWorking(false)
	}
	r := b.request
	if len(b.held) > 0 {
		// The client has had its "100 Continue", and must not get the origin's too.
		r.Header.Del("Expect")
	}
	start := &heldStart{bytes: b.held, hold: b.hold}
	if b.ended {
		r.Body = start
		r.Length = int64(len(b.held))
	} else {
		r.Body = io.MultiReader(start, r.Body)
	}
	if r.Length == 0 {
		r.Body = nil
	}
	return b.err
}

// A heldStart frees its bytes once they are sent, since the answer may last for minutes.
type heldStart struct {
	bytes []byte
	hold  *budget.Hold // may be nil
}

func (h *heldStart) Read(p []byte) (int, error) {
	n := copy(p, h.bytes)
	h.bytes = h.bytes[n:]
	if h.hold != nil {
		h.hold.Moved(n)
	}
	if len(h.bytes) > 0 {
		return n, nil
	}
	h.bytes = nil
	if h.hold != nil {
		h.hold.Release()
	}
	return n, io.EOF
}
