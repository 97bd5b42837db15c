package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

type buffer = [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer  { return buffers.Get().(*buffer) }
func putBuffer(b *buffer) { buffers.Put(b) }

var errWrite = errors.New("the receiver is gone")

// A stream is one direction of a tunnel.
type stream struct {
	src, dst net.Conn
	count    *atomic.Int64
	payer    *flow // whose upload limit applies, if any
	// filter sees each chunk, and chooses what to forward, until it is done.
	filter func(chunk []byte) (forward []byte, done bool, err error)
}

// copyPortably forwards until the source ends, which is no error.
func (s *stream) copyPortably() error {
	buf := getBuffer()
	defer putBuffer(buf)
	for {
		n, err := s.src.Read(buf[:])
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

func (s *stream) forward(chunk []byte) error {
	if s.filter != nil {
		var done bool
		var err error
		if chunk, done, err = s.filter(chunk); err != nil {
			return err
		}
		if done {
			s.filter = nil
		}
	}
	return s.write(chunk)
}

func (s *stream) write(p []byte) error {
	if !s.afford(len(p)) {
		return errUploadLimit
	}
	n, err := s.dst.Write(p)
	s.count.Add(int64(n))
	if err != nil {
		return errWrite
	}
	return nil
}

func (s *stream) afford(n int) bool { return s.payer == nil || s.payer.spend(n) }
