package relay

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sender writes to a TCP socket without telling the scheduler, as the relay reads.
// The call never blocks, and telling the scheduler would wake other threads. With a plain
// Write, a request takes about 20% more CPU in proxybench's tunnelled workload.
type sender struct {
	raw   syscall.RawConn
	try   func(fd uintptr) bool // bound once, which saves an allocation for each write
	left  []byte
	errno syscall.Errno
}

// send is s.dst.Write.
func (s *stream) send(p []byte) (int, error) {
	w := &s.sender
	if w.raw == nil {
		tcp, isTCP := s.dst.(*net.TCPConn)
		if !isTCP {
			return s.dst.Write(p)
		}
		raw, err := tcp.SyscallConn()
		if err != nil {
			return 0, err
		}
		w.raw = raw
		w.try = w.sendLeft
	}

	w.left = p
	w.errno = 0
	err := w.raw.Write(w.try)
	sent := len(p) - len(w.left)
	w.left = nil
	if err == nil && w.errno != 0 {
		err = w.errno
	}
	return sent, err
}

// sendLeft reports false if the socket has no room for the rest yet.
func (w *sender) sendLeft(fd uintptr) bool {
	for len(w.left) > 0 {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO,
			fd, uintptr(unsafe.Pointer(&w.left[0])), uintptr(len(w.left)), unix.MSG_NOSIGNAL, 0, 0)
		switch errno {
		case 0:
			w.left = w.left[n:]
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		default:
			w.errno = errno
			return true
		}
	}
	return true
}

// splice and read never block, so the scheduler need not be told of them. Telling
// it wakes other threads, which costs more than the calls do.

func splice(from, to uintptr, limit int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(
			unix.SYS_SPLICE, from, 0, to, 0, uintptr(limit), unix.SPLICE_F_NONBLOCK)
		if errno != syscall.EINTR {
			return max(int(n), 0), errno
		}
	}
}

func read(fd uintptr, buf []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(
			unix.SYS_READ, fd, uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
		if errno != syscall.EINTR {
			return max(int(n), 0), errno
		}
	}
}

func hasUnread(fd int) bool { return hasQueued(fd, unix.SIOCINQ) }
func hasUnsent(fd int) bool { return hasQueued(fd, unix.SIOCOUTQ) }

func hasQueued(fd int, queue uint) bool {
	n, err := unix.IoctlGetUint32(fd, queue)
	return err == nil && n > 0
}
