package proxy

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

var bulk = strings.Repeat("b", bulkBytes+8<<10)

// A primed stream is stuck writing a bulk chunk. Once out takes that, its next read is a splice.
type primed struct {
	*stream
	in, out *net.TCPConn // out takes only a few KiB until it is read
	ended   chan error
}

func prime(t *testing.T, filter func([]byte) ([]byte, bool, error)) *primed {
	t.Helper()
	wide, narrow := rig.Listen(t, "127.0.0.1:0"), rig.Listen(t, "127.0.0.1:0")
	control(t, narrow, func(fd int) (int, error) { return 0, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4096) })
	in, dst := dial(t, wide), dial(t, narrow)
	assert.Must(t, dst.SetWriteBuffer(4096))
	p := &primed{&stream{src: accept(t, wide), dst: dst, count: new(atomic.Int64), filter: filter}, in, accept(t, narrow), make(chan error, 1)}
	p.queue(t, bulk)
	go func() { p.ended <- p.copy(); close(p.ended) }()
	t.Cleanup(func() { p.src.Close(); dst.Close(); <-p.ended })
	p.queue(t, "")
	return p
}

// queue sends data, and waits until just that is unread.
func (p *primed) queue(t *testing.T, data string) {
	t.Helper()
	send(t, p.in, data)
	rig.Eventually(t, "the bytes to be queued", func() bool {
		return control(t, p.src, func(fd int) (int, error) { return unix.IoctlGetInt(fd, unix.SIOCINQ) }) == len(data)
	})
}

// control returns what f finds out about a socket.
func control(t *testing.T, socket io.Closer, f func(fd int) (int, error)) (n int) {
	t.Helper()
	raw, err := socket.(syscall.Conn).SyscallConn()
	assert.Must(t, err)
	assert.Must(t, raw.Control(func(fd uintptr) { n, err = f(int(fd)) }))
	assert.Must(t, err)
	return n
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
	reset(p.in)
	expect(t, p.out, bulk)
	if err := <-p.ended; !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a reset ended the stream with %v", err)
	}
}

func TestSpliceStepsOverUrgentData(t *testing.T) {
	for _, halfClose := range []bool{false, true} {
		p := prime(t, nil)
		control(t, p.in, func(fd int) (int, error) { return 0, unix.Send(fd, []byte("!"), unix.MSG_OOB) })
		send(t, p.in, "after")
		if halfClose {
			assert.Must(t, p.in.CloseWrite())
		}
		expect(t, p.out, bulk+"after")
	}
}

func TestRefusedSpliceFallsBackToCopying(t *testing.T) {
	closeIdlePipes()
	t.Cleanup(closeIdlePipes)
	broken := getPipe()
	null, err := unix.Open("/dev/null", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	assert.Must(t, err)
	defer unix.Close(null)
	assert.Must(t, unix.Dup3(null, int(broken.w), unix.O_CLOEXEC)) // splice now gives EINVAL
	putPipe(broken)
	p := prime(t, nil)
	p.queue(t, bulk)
	expect(t, p.out, bulk+bulk)
}

func TestFilterSeesABulkFlow(t *testing.T) {
	var seen atomic.Int64
	p := prime(t, func(chunk []byte) ([]byte, bool, error) { seen.Add(int64(len(chunk))); return chunk, false, nil })
	p.queue(t, bulk)
	if expect(t, p.out, bulk+bulk); seen.Load() != int64(2*len(bulk)) {
		t.Errorf("the filter saw %d of %d bytes", seen.Load(), 2*len(bulk))
	}
}

func TestPipesAreBoundedAndNeverPassedOnDirty(t *testing.T) {
	var stalled []*primed
	for i := range maxPipes {
		p := prime(t, nil)
		p.queue(t, strings.ToUpper(bulk))
		expect(t, p.out, bulk)
		p.queue(t, "")
		awaitLent(t, i+1)
		stalled = append(stalled, p)
	}
	wantCarried := func() {
		p := prime(t, nil)
		p.queue(t, bulk)
		expect(t, p.out, bulk+bulk)
		if open, _ := countPipes(); open > maxPipes {
			t.Errorf("%d pipes are open", open)
		}
	}
	wantCarried()
	for _, p := range stalled {
		reset(p.out)
		if err := <-p.ended; !errors.Is(err, errWrite) {
			t.Errorf("the receiver's reset ended the stream with %v", err)
		}
	}
	wantCarried()
	awaitLent(t, 0)
}

func TestShutdownLeavesNoPipe(t *testing.T) {
	s := newScene(t, disguise{}, "")
	client, origin := s.open(t)
	go pour(origin, 0, 8<<20)
	_, err := io.Copy(io.Discard, client)
	assert.Must(t, err)
	client.Close()
	s.closes(t)
	assert.Must(t, s.server.Shutdown(t.Context()))
	if open, _ := countPipes(); open != 0 {
		t.Errorf("%d pipes are open", open)
	}
}

func TestLastingConnectionsGetKeepAlive(t *testing.T) {
	await := func(what string, conn net.Conn) {
		rig.Eventually(t, "keepalive to "+what, func() bool {
			return control(t, conn, func(fd int) (int, error) { return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE) }) == 1
		})
	}
	s := newScene(t, disguise{}, "")
	s.open(t)
	await("a tunnel's client", s.server.openFlows()[0].conn.Conn)
	await("a tunnel's origin", <-s.dialled)

	send(t, dial(t, s.front), "GET "+s.site.URL("/")+" HTTP/1.1\r\nHost: "+s.site.Authority()+"\r\n\r\n")
	accept(t, s.origin)
	await("a request's origin", <-s.dialled)
}
