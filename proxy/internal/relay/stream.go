package relay

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// A Buffer is what one read or write may carry.
type Buffer = [64 << 10]byte

const maxRecordBytes = 16 << 10

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// GetBuffer lends a buffer, which may hold another connection's old bytes.
func GetBuffer() *Buffer { return buffers.Get().(*Buffer) }

// PutBuffer takes back a buffer that is no longer in use.
func PutBuffer(b *Buffer) { buffers.Put(b) }

var (
	errWrite = errors.New("the receiver is gone")
	errQuiet = errors.New("the source has been quiet for a while")
	errLimit = errors.New("the sender is over its limit")
)

// A stream is one direction of a tunnel.
type stream struct {
	Direction
	src    net.Conn
	dst    net.Conn
	sender sender
	relay  *relay // nil in tests of one direction
	ticket int32  // It is the key under which it was last parked. The Poller's lock guards it.

	isWhole atomic.Bool // The source has ended cleanly, and all of it was written.

	writing  sync.Mutex // held from the start of a write until writeErr has its result
	writeErr error
}

// copyPortably forwards until the source ends, which is no error.
func (s *stream) copyPortably() error {
	var buf []byte
	if _, isTLS := s.src.(layered); isTLS {
		// The buffer is held for the tunnel's life, and TLS gives one record at a time.
		buf = make([]byte, maxRecordBytes)
	} else {
		borrowed := GetBuffer()
		defer PutBuffer(borrowed)
		buf = borrowed[:]
	}
	for {
		n, err := s.src.Read(buf)
		if n > 0 {
			if err := s.forward(buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// forward writes as much of chunk as the screen passes.
func (s *stream) forward(chunk []byte) error {
	if s.Screen == nil {
		return s.write(chunk)
	}
	passed, done, err := s.Screen(chunk)
	if err != nil {
		return err
	}
	if done {
		s.Screen = nil
	}
	return s.write(passed)
}

func (s *stream) write(p []byte) error {
	if err := s.take(len(p)); err != nil {
		return err
	}
	return s.deliver(func() error {
		n, err := s.send(p)
		s.Counter.Add(int64(n))
		return err
	})
}

func (s *stream) closeWrite() error {
	return s.deliver(func() error { return CloseWrite(s.dst) })
}

// deliver runs a write to the receiver, and keeps its error for receiverFailure.
func (s *stream) deliver(write func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeErr = write()
	if s.writeErr != nil {
		return errWrite
	}
	return nil
}

// receiverFailure returns the error of a receiver that was reset or timed out, if a write
// has met it. A socket reports that only once, and a later read sees a clean end.
func (s *stream) receiverFailure() error {
	if !s.writing.TryLock() {
		if !isDisconnected(s.dst) {
			return nil
		}
		s.writing.Lock()
	}
	defer s.writing.Unlock()
	// A receiver that had ended its own stream before it left gives EPIPE instead.
	if errors.Is(s.writeErr, syscall.ECONNRESET) || errors.Is(s.writeErr, syscall.ETIMEDOUT) {
		return s.writeErr
	}
	return nil
}

// take counts n bytes that are about to be written, and fails if they are over the limit.
func (s *stream) take(n int) error {
	s.Counter.taken.Add(int64(n))
	if s.Limit == nil || s.Limit(n) {
		return nil
	}
	return errLimit
}
