package relay

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Poller watches the sockets of quiet tunnels, which then need no goroutines. Their
// stacks are most of what an idle tunnel would cost. A nil Poller watches nothing.
type Poller struct {
	file  *os.File
	epoll syscall.RawConn

	mu     sync.Mutex
	parked map[int32]*stream // by a ticket, since a descriptor's number can be used again
	next   int32
}

// NewPoller returns nil if the system has no epoll to give.
func NewPoller() *Poller {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	// Go's own poller then waits for this one, so that no thread is blocked.
	_ = unix.SetNonblock(fd, true)
	p := &Poller{file: os.NewFile(uintptr(fd), "epoll"), parked: map[int32]*stream{}}
	if err := p.file.SetReadDeadline(time.Time{}); err != nil {
		// Go's poller has not taken the file, so nothing that was parked would ever resume.
		p.file.Close()
		return nil
	}
	p.epoll, _ = p.file.SyscallConn() // It fails only for a nil file.
	go p.run()
	return p
}

// Close must be called only once every tunnel has been stopped.
func (p *Poller) Close() {
	if p != nil {
		p.file.Close()
	}
}

// run resumes the streams whose sockets have something to read, until Close.
func (p *Poller) run() {
	events := make([]unix.EpollEvent, 128)
	_ = p.epoll.Read(func(fd uintptr) (done bool) {
		for {
			n, err := unix.EpollWait(int(fd), events, 0)
			if n == 0 && err == nil {
				return false
			}
			for _, event := range events[:max(n, 0)] {
				p.resume(event.Fd)
			}
		}
	})
}

// park hands s over until its source can be read. After that call, s may be running
// on another goroutine already.
func (p *Poller) park(s *stream) {
	p.mu.Lock()
	p.next++
	for p.parked[p.next] != nil {
		p.next++ // The numbers have come round to a stream that is still parked.
	}
	ticket := p.next
	p.parked[ticket] = s
	s.ticket = ticket
	p.mu.Unlock()

	if err := p.watch(s.src.(syscall.Conn), ticket); err != nil {
		p.resume(ticket) // If the socket is closed, the stream finds that out.
	}
}

func (p *Poller) watch(socket syscall.Conn, ticket int32) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	event := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: ticket}
	var pollerErr, watchErr error
	socketErr := raw.Control(func(fd uintptr) {
		pollerErr = p.epoll.Control(func(epoll uintptr) {
			if unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, int(fd), event) != nil {
				watchErr = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_ADD, int(fd), event)
			}
		})
	})
	return errors.Join(socketErr, pollerErr, watchErr)
}

// resume gives a stream a goroutine again, unless it has one already.
func (p *Poller) resume(ticket int32) {
	p.mu.Lock()
	s := p.parked[ticket]
	delete(p.parked, ticket)
	p.mu.Unlock()
	if s != nil {
		go s.relay.run(s, nil)
	}
}

// wake resumes s if it is parked. epoll says nothing of a socket that is closed here.
func (p *Poller) wake(s *stream) {
	if p == nil {
		return
	}
	p.mu.Lock()
	ticket := s.ticket
	isParked := p.parked[ticket] == s
	p.mu.Unlock()
	if isParked {
		p.resume(ticket)
	}
}
