package relay

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

var bulk = strings.Repeat("b", bulkBytes+8<<10)

// A primed stream is stuck writing a bulk chunk. Once out takes that, its next read is a splice.
type primed struct {
	*stream
	in, out *net.TCPConn // out takes only a few KiB until it is read
	ended   chan error
}

func prime(t *testing.T, filter Screen) *primed {
	t.Helper()
	wide, narrow := rig.Listen(t, "127.0.0.1:0"), rig.Listen(t, "127.0.0.1:0")
	socket.Control(t, narrow, func(fd int) (int, error) { return 0, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4096) })
	in, dst := socket.Dial(t, wide), socket.Dial(t, narrow)
	assert.Must(t, dst.SetWriteBuffer(4096))
	direction := Direction{Counter: new(Counter), Screen: filter}
	p := &primed{
		stream: &stream{Direction: direction, src: socket.Accept(t, wide), dst: dst},
		in:     in,
		out:    socket.Accept(t, narrow),
		ended:  make(chan error, 1),
	}
	p.queue(t, bulk)
	go func() { p.ended <- p.copy(); close(p.ended) }()
	t.Cleanup(func() { p.src.Close(); dst.Close(); <-p.ended })
	p.queue(t, "")
	return p
}

// queue sends data, and waits until just that is unread.
func (p *primed) queue(t *testing.T, data string) {
	t.Helper()
	socket.Send(t, p.in, data)
	rig.Eventually(t, "the bytes to be queued", func() bool {
		return socket.Control(t, p.src, func(fd int) (int, error) { return unix.IoctlGetInt(fd, unix.SIOCINQ) }) == len(data)
	})
}

func countPipes() (open, lent int) {
	pipes.Lock()
	defer pipes.Unlock()
	return pipes.open, pipes.open - len(pipes.idle)
}

func awaitLent(t *testing.T, want int) {
	t.Helper()
	rig.Eventually(t, "pipes to be lent or returned", func() bool { _, lent := countPipes(); return lent == want })
}

func TestSpliceReportsAReset(t *testing.T) {
	p := prime(t, nil)
	socket.Reset(p.in)
	socket.Expect(t, p.out, bulk)
	if err := <-p.ended; !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a reset ended the stream with %v", err)
	}
}

func TestSpliceStepsOverUrgentData(t *testing.T) {
	for _, halfClose := range []bool{false, true} {
		p := prime(t, nil)
		socket.Control(t, p.in, func(fd int) (int, error) { return 0, unix.Send(fd, []byte("!"), unix.MSG_OOB) })
		socket.Send(t, p.in, "after")
		if halfClose {
			assert.Must(t, p.in.CloseWrite())
		}
		socket.Expect(t, p.out, bulk+"after")
	}
}

func TestRefusedSpliceFallsBackToCopying(t *testing.T) {
	CloseIdlePipes()
	t.Cleanup(CloseIdlePipes)
	broken := getPipe()
	null, err := unix.Open("/dev/null", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	assert.Must(t, err)
	defer unix.Close(null)
	assert.Must(t, unix.Dup3(null, int(broken.w), unix.O_CLOEXEC)) // splice now gives EINVAL
	putPipe(broken)
	p := prime(t, nil)
	p.queue(t, bulk)
	socket.Expect(t, p.out, bulk+bulk)
}

func TestFilterSeesABulkFlow(t *testing.T) {
	var seen atomic.Int64
	p := prime(t, func(chunk []byte) ([]byte, bool, error) { seen.Add(int64(len(chunk))); return chunk, false, nil })
	p.queue(t, bulk)
	if socket.Expect(t, p.out, bulk+bulk); seen.Load() != int64(2*len(bulk)) {
		t.Errorf("the filter saw %d of %d bytes", seen.Load(), 2*len(bulk))
	}
}

func TestPipesAreBoundedAndNeverPassedOnDirty(t *testing.T) {
	var stalled []*primed
	for i := range maxPipes {
		p := prime(t, nil)
		p.queue(t, strings.ToUpper(bulk))
		socket.Expect(t, p.out, bulk)
		p.queue(t, "")
		awaitLent(t, i+1)
		stalled = append(stalled, p)
	}
	wantCarried := func() {
		p := prime(t, nil)
		p.queue(t, bulk)
		socket.Expect(t, p.out, bulk+bulk)
		if open, _ := countPipes(); open > maxPipes {
			t.Errorf("%d pipes are open", open)
		}
	}
	wantCarried()
	for _, p := range stalled {
		socket.Reset(p.out)
		if err := <-p.ended; !errors.Is(err, errWrite) {
			t.Errorf("the receiver's reset ended the stream with %v", err)
		}
	}
	wantCarried()
	awaitLent(t, 0)
}
