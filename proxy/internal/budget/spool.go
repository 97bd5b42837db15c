package budget

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"
)

const chunkBytes = 16 << 10

// chunkPool holds chunks that were read to their end. A spool never reads their old bytes.
var chunkPool = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

var errSpoolClosed = errors.New("the spool is closed")

// A Spool is a queue of bytes from one writer, who never waits, to one reader. Once it is
// closed or has lost its memory, reads fail, and what is written is discarded.
type Spool struct {
	hold    *Hold
	onLoss  func()
	changed chan struct{} // wakes the reader

	mu      sync.Mutex
	chunks  [][]byte // All but the last are full.
	offset  int      // how much of the first chunk has been read
	end     error    // what a read returns after the last byte; nil until End
	dropped error    // why the chunks were thrown away
}

// NewSpool returns an empty spool for a role. It must be closed. onLoss is called if its
// memory is taken away, or if it cannot have more. It must not block.
func (b *Budget) NewSpool(role string, onLoss func()) *Spool {
	s := &Spool{onLoss: onLoss, changed: make(chan struct{}, 1)}
	s.hold = b.Open(role, s.lose)
	return s
}

// Write never fails. It does not count as progress, so that a spool whose reader stalls is evicted first.
func (s *Spool) Write(p []byte) (int, error) {
	for rest := s.fillLastChunk(p); len(rest) > 0; rest = s.fillLastChunk(rest) {
		if !s.hold.TryGrow(chunkBytes) {
			s.lose()
			s.hold.Release()
			break
		}
		s.addChunk()
	}
	s.wake()
	return len(p), nil
}

// fillLastChunk returns the part of p for which there is no room.
func (s *Spool) fillLastChunk(p []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.chunks) == 0 {
		return p
	}
	last := &s.chunks[len(s.chunks)-1]
	n := min(len(p), chunkBytes-len(*last))
	*last = append(*last, p[:n]...)
	return p[n:]
}

func (s *Spool) addChunk() {
	chunk := chunkPool.Get().(*[chunkBytes]byte)[:0]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped == nil {
		s.chunks = append(s.chunks, chunk)
	}
}

// Fill writes what r has, for a reader that starts only afterwards. Unlike Write it counts
// as progress. It returns how many bytes r had, and its error other than io.EOF.
func (s *Spool) Fill(r io.Reader) (int64, error) { return io.Copy(progressWriter{s}, r) }

type progressWriter struct{ spool *Spool }

func (w progressWriter) Write(p []byte) (int, error) {
	w.spool.hold.Moved(len(p))
	return w.spool.Write(p)
}

// End says that nothing more will be written. After the last byte the reader gets err, or
// io.EOF if that is nil.
func (s *Spool) End(err error) {
	s.mu.Lock()
	s.end = cmp.Or(err, io.EOF)
	s.mu.Unlock()
	s.wake()
}

// CopyTo adds all that is unread to buffer, and leaves it unread. The copy is outside the budget.
func (s *Spool) CopyTo(buffer *bytes.Buffer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	buffer.Grow(len(s.chunks) * chunkBytes)
	start := s.offset
	for _, chunk := range s.chunks {
		buffer.Write(chunk[start:])
		start = 0
	}
	return s.dropped
}

// Read waits for the writer. It gives memory back as it goes.
func (s *Spool) Read(p []byte) (int, error) {
	for {
		n, freed, err := s.take(p)
		if n > 0 || err != nil || len(p) == 0 {
			s.hold.Shrink(freed)
			s.hold.Moved(n)
			return n, err
		}
		<-s.changed
	}
}

// take moves what is ready into p. freed is the size of the chunks that it has finished.
func (s *Spool) take(p []byte) (n, freed int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped != nil {
		return 0, 0, s.dropped
	}
	for n < len(p) && len(s.chunks) > 0 && s.offset < len(s.chunks[0]) {
		copied := copy(p[n:], s.chunks[0][s.offset:])
		n += copied
		s.offset += copied
		if s.offset == chunkBytes {
			chunkPool.Put((*[chunkBytes]byte)(s.chunks[0]))
			s.chunks[0] = nil
			s.chunks = s.chunks[1:]
			s.offset = 0
			freed += chunkBytes
		}
	}
	if n > 0 || len(p) == 0 {
		return n, freed, nil
	}
	return 0, 0, s.end
}

// Close gives all memory back. It may be called from any goroutine, and again.
func (s *Spool) Close() error {
	s.drop(errSpoolClosed)
	s.hold.Release()
	return nil
}

// lose calls onLoss before it wakes the reader, who would otherwise end without the cause.
func (s *Spool) lose() {
	s.mu.Lock()
	wasOpen := s.dropped == nil
	s.mu.Unlock()
	if wasOpen {
		s.onLoss()
		s.drop(ErrEvicted)
	}
}

func (s *Spool) drop(cause error) {
	s.mu.Lock()
	if s.dropped == nil {
		s.dropped = cause
		s.chunks = nil
	}
	s.mu.Unlock()
	s.wake()
}

func (s *Spool) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}
