package proxy

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/hello"
	"github.com/fetchgate/fetchgate/policy"
)

// maxDiscardBytes is how much one end may still send once the other is gone.
const maxDiscardBytes = 64 << 20

// A tunnel is a flow between two connections that it owns.
type tunnel struct {
	*flow
	ended atomic.Int32 // directions that are finished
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
		// What the peer sent before it left is still to be delivered, to an
		// end that may not read until its own write is done.
		if _, err := io.CopyN(io.Discard, s.src, maxDiscardBytes); err == nil {
			t.hangUp()
		}
	case err != nil || closeWrite(s.dst) != nil:
		t.hangUp()
	}
}
