package origin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
)

const (
	// An origin that refuses a stream has taken at most one window of it, which
	// is rarely above 1 MiB.
	maxReplayBytes = 2 << 20
	// Each request may keep freeReplayBytes. Beyond that, all share maxSharedReplayBytes.
	freeReplayBytes      = 64 << 10
	maxSharedReplayBytes = 32 << 20
	replayChunkBytes     = 32 << 10
)

// A request that is evicted from replays goes on, but cannot be sent again.
var replays = budget.New(maxSharedReplayBytes)

// A replayBuffer keeps the start of a request's body until the origin answers, so
// that the request can be sent again if the origin refuses it unprocessed.
//
// Its own goroutine reads the source. An attempt can therefore be abandoned while
// the client is pausing, which net/http needs before it reports a failure.
type replayBuffer struct {
	ctx      context.Context
	source   io.Reader
	readSize int
	start    sync.Once
	chunks   chan chunk
	hold     *budget.Hold

	latest  *replayReader // nil before the first attempt
	reading sync.Mutex    // held from taking a chunk until it has been kept

	mu        sync.Mutex
	kept      []chunk
	keptBytes int
	keeping   bool
}

// A chunk is the result of one read.
type chunk struct {
	data []byte
	err  error
}

func newReplayBuffer(ctx context.Context, role string, r *Request) *replayBuffer {
	b := &replayBuffer{ctx: ctx, source: r.Body, chunks: make(chan chunk), keeping: true}
	b.hold = replays.Open(role, b.discard)
	b.readSize = replayChunkBytes
	if r.Length >= 0 {
		b.readSize = int(min(r.Length+1, replayChunkBytes))
	}
	return b
}

func (b *replayBuffer) readSource() {
	buf := make([]byte, b.readSize)
	for {
		n, err := b.source.Read(buf)
		select {
		case b.chunks <- chunk{bytes.Clone(buf[:n]), err}:
		case <-b.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (b *replayBuffer) keep(c chunk) {
	const chunkOverhead = 64 // It keeps a client from sending a million tiny chunks.
	size := len(c.data) + chunkOverhead
	b.mu.Lock()
	if !b.keeping {
		b.mu.Unlock()
		return
	}
	b.kept = append(b.kept, c)
	b.keptBytes += size
	total := b.keptBytes
	b.mu.Unlock()

	b.hold.Moved(size)
	if total > maxReplayBytes || total > freeReplayBytes && !b.hold.TryGrow(size) {
		b.stopKeeping()
	}
}

func (b *replayBuffer) canReplay() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.keeping
}

func (b *replayBuffer) stopKeeping() {
	b.discard()
	b.hold.Release()
}

func (b *replayBuffer) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keeping = false
	b.kept = nil
}

var errNotKept = errors.New("the start of the body was not kept, so it cannot be sent again")

// newReader returns the body from its start. It ends the reader before it, which net/http
// may still be using after RoundTrip has returned.
func (b *replayBuffer) newReader() *replayReader {
	if b.latest != nil {
		b.latest.Close()
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	attempt, end := context.WithCancelCause(b.ctx)
	b.latest = &replayReader{buffer: b, earlier: b.kept, attempt: attempt, end: end}
	if !b.keeping {
		// An eviction can come after canReplay, and the rest must not pass for the whole.
		b.latest.current.err = errNotKept
	}
	return b.latest
}

// A replayReader is the body of one attempt.
type replayReader struct {
	buffer  *replayBuffer
	earlier []chunk // what attempts before this one have read
	current chunk
	attempt context.Context // It ends with Close, or with the request.
	end     context.CancelCauseFunc
}

var errAttemptEnded = errors.New("the attempt to send the body has ended")

func (r *replayReader) Read(p []byte) (int, error) {
	if len(r.current.data) == 0 && r.current.err == nil {
		r.current = r.nextChunk()
	}
	n := copy(p, r.current.data)
	r.current.data = r.current.data[n:]
	if len(r.current.data) > 0 {
		return n, nil
	}
	return n, r.current.err
}

func (r *replayReader) nextChunk() chunk {
	if len(r.earlier) > 0 {
		next := r.earlier[0]
		r.earlier = r.earlier[1:]
		return next
	}
	r.earlier = nil // Even an empty slice would keep the chunks in memory.
	b := r.buffer
	b.reading.Lock()
	defer b.reading.Unlock()
	if err := context.Cause(r.attempt); err != nil {
		return chunk{err: err}
	}
	// The source is left alone until now, since its first read sends "100 Continue".
	b.start.Do(func() { go b.readSource() })
	select {
	case next := <-b.chunks:
		b.keep(next)
		return next
	case <-r.attempt.Done():
		return chunk{err: context.Cause(r.attempt)}
	}
}

func (r *replayReader) Close() error {
	r.end(errAttemptEnded)
	return nil
}
