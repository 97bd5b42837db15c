package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/hello"
	"github.com/fetchgate/fetchgate/policy"
)

type buffer = [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer  { return buffers.Get().(*buffer) }
func putBuffer(b *buffer) { buffers.Put(b) }

// A tunnel is a flow between two connections that it owns.
type tunnel struct {
	*flow
	origin net.Conn
	ended  atomic.Int32 // directions that are finished
}

func (t *tunnel) hangUp() {
	t.conn.hangUp()
	t.origin.Close()
}

// relay forwards the checked hello and then carries bytes both ways. It returns
// at once, so that the handler's large stack and buffers can be freed.
func (t *tunnel) relay(checked, rest []byte) {
	guard := hello.NewGuard(t.checkName)
	up := &stream{src: t.conn.Conn, dst: t.origin, count: &t.up, payer: t.flow}
	up.filter = func(chunk []byte) ([]byte, bool, error) {
		forward, done, err := guard.FromClient(chunk)
		if err != nil {
			t.cut(policy.SNIMismatch)
		}
		return forward, done, err
	}
	down := &stream{src: t.origin, dst: t.conn.Conn, count: &t.down}
	down.filter = func(chunk []byte) ([]byte, bool, error) { return chunk, guard.FromServer(chunk), nil }

	err := up.write(checked)
	rest = bytes.Clone(rest)
	go func() {
		if err == nil && len(rest) > 0 {
			err = up.forward(rest)
		}
		if err == nil {
			err = up.copy()
		}
		t.finish(up, err)
	}()
	go func() {
		err := down.copy()
		guard.ServerGone()
		t.finish(down, err)
	}()
}

// finish ends one direction. The second to get here ends the tunnel.
func (t *tunnel) finish(s *stream, err error) {
	switch {
	case t.ended.Add(1) == 2:
		t.origin.Close()
		t.conn.Close()
		t.close(0)
	case errors.Is(err, errWrite):
		// What the peer sent before it left is still to be delivered.
	case err != nil || closeWrite(s.dst) != nil:
		t.hangUp()
	}
}

var errWrite = errors.New("the receiver is gone")

// A stream is one direction of a tunnel.
type stream struct {
	src, dst net.Conn
	count    *atomic.Int64
	payer    *flow // whose upload limit applies, if any
	// filter sees each chunk, and chooses what to forward, until it is done.
	filter func(chunk []byte) (forward []byte, done bool, err error)
}

// copy forwards until the source ends, which is no error.
func (s *stream) copy() error {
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
	if s.payer != nil && !s.payer.spend(len(p)) {
		return errUploadLimit
	}
	n, err := s.dst.Write(p)
	s.count.Add(int64(n))
	if err != nil {
		return errWrite
	}
	return nil
}
