package relay

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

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
