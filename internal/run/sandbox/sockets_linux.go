package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const unixFileRequest = unix.SIOCPROTOPRIVATE // SIOCUNIXFILE

type fileID struct{ device, inode uint64 }

func idOf(fd int) (fileID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return fileID{stat.Dev, stat.Ino}, err
}

// ownSockets are the sockets that the command listens on, as entries of an epoll instance
// that nobody waits on. An entry takes no descriptor, and the kernel drops it when its socket
// closes. Until then the socket holds its file, whose number so cannot pass to another.
type ownSockets struct {
	epoll int
	seed  maphash.Seed
}

func newOwnSockets() (ownSockets, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return ownSockets{epoll: epoll, seed: maphash.MakeSeed()}, os.NewSyscallError("epoll_create1", err)
}

// labelOf fits a file's identity into the 64 bits that an entry can carry.
func (o ownSockets) labelOf(file int) (uint64, error) {
	id, err := idOf(file)
	return maphash.Comparable(o.seed, id), err
}

func (o ownSockets) add(socket, file int) error {
	label, err := o.labelOf(file)
	if err != nil {
		return err
	}
	entry := unix.EpollEvent{Fd: int32(label), Pad: int32(label >> 32)}
	err = unix.EpollCtl(o.epoll, unix.EPOLL_CTL_ADD, socket, &entry)
	if errors.Is(err, unix.EEXIST) {
		return nil // A server may listen again, to change its backlog.
	}
	return err
}

// check returns an error unless one of the sockets is bound to file.
func (o ownSockets) check(file int) error {
	label, err := o.labelOf(file)
	if err != nil {
		return err
	}
	entries, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(o.epoll))
	if err == nil && !bytes.Contains(entries, fmt.Appendf(nil, " data: %16x ", label)) {
		// Programs take this to mean that a server has gone, or is not listening yet.
		return unix.ECONNREFUSED
	}
	return err
}

// listen notes a Unix socket that has a file. The kernel names that file only for a
// socket that was made in this network namespace.
func (s *supervisor) listen(c *call) error {
	socket, err := s.descriptor(c)
	if err != nil {
		return errProceed
	}
	defer unix.Close(socket)
	if !isUnix(socket) {
		return errProceed
	}
	file, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unixFileRequest, 0)
	if errno != 0 {
		return errProceed // An abstract socket has no file.
	}
	defer unix.Close(int(file))
	if err := s.sockets.add(socket, int(file)); err != nil {
		return err
	}
	return errProceed
}

func isUnix(socket int) bool {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	return err == nil && family == unix.AF_UNIX
}
