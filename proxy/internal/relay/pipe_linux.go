package relay

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxPipes bounds the descriptors that splicing adds. Flows that get none copy.
	maxPipes  = 8
	pipeBytes = 1 << 20
)

// A pipe carries bytes from one socket to another inside the kernel.
type pipe struct {
	r, w uintptr // These are the descriptors of its two ends.
	held int     // So many bytes are in it.
}

var pipes struct {
	sync.Mutex
	idle []*pipe
	open int
}

// getPipe returns an empty pipe, or nil.
func getPipe() *pipe {
	pipes.Lock()
	defer pipes.Unlock()
	if last := len(pipes.idle) - 1; last >= 0 {
		p := pipes.idle[last]
		pipes.idle = pipes.idle[:last]
		return p
	}
	if pipes.open == maxPipes {
		return nil
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil
	}
	pipes.open++
	// If the pipe cannot grow, splicing only takes more calls.
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeBytes)
	return &pipe{r: uintptr(ends[0]), w: uintptr(ends[1])}
}

func putPipe(p *pipe) {
	pipes.Lock()
	defer pipes.Unlock()
	if p.held > 0 { // One tunnel's bytes must never reach another.
		p.close()
		return
	}
	pipes.idle = append(pipes.idle, p)
}

// CloseIdlePipes gives back the descriptors of the pipes that no tunnel is using.
func CloseIdlePipes() {
	pipes.Lock()
	defer pipes.Unlock()
	for _, p := range pipes.idle {
		p.close()
	}
	pipes.idle = nil
}

// close must be called with the lock held.
func (p *pipe) close() {
	unix.Close(int(p.r))
	unix.Close(int(p.w))
	pipes.open--
}

func (p *pipe) fill(from uintptr) (int, syscall.Errno) {
	n, errno := splice(from, p.w, pipeBytes)
	p.held += n
	return n, errno
}

func (p *pipe) empty(to uintptr) (int, syscall.Errno) {
	n, errno := splice(p.r, to, p.held)
	p.held -= n
	return n, errno
}
