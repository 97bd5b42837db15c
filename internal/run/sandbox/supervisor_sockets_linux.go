package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file lets a confined command connect to the Unix sockets that it listens on, and
// to no others. A read-only mount does not stop connect, and Landlock would also forbid the
// mounts that bubblewrap needs. The stage makes every connection itself, from its own copies
// of the descriptor and the address, since another thread of the command could change either
// once it had been checked.

const (
	maxAddressBytes = 128
	familyBytes     = 2
	maxConnectPause = 50 * time.Millisecond
)

var errWouldBlock = errors.New("the server's queue is full")

// A connectCall is a call of connect, which may take several attempts.
type connectCall struct {
	*call
	started time.Time
	socket  fileID // as the first attempt found it
}

// connect never blocks in the kernel, and holds nothing between attempts. So it ends
// with its caller, and calls that wait cannot use up what other calls need.
func (s *supervisor) connect(c *call) error {
	pending := &connectCall{call: c, started: time.Now()}
	for pause := time.Millisecond; ; pause = min(2*pause, maxConnectPause) {
		if err := s.attempt(pending); !errors.Is(err, errWouldBlock) {
			return err
		}
		time.Sleep(pause)
	}
}

func (s *supervisor) attempt(c *connectCall) error {
	defer s.takeTurn()()
	address, err := readAddress(c.call)
	if err != nil {
		return err
	}
	socket, err := s.descriptor(c.call)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	id, err := idOf(socket)
	if err != nil || c.socket != (fileID{}) && c.socket != id {
		return unix.EBADF // Another thread has closed it, and its number is in use again.
	}
	c.socket = id

	// An address with no path leads only to the socket's own network namespace.
	if path := pathIn(address); path != "" {
		file, err := s.openOwnSocket(asSeenBy(c.thread, path))
		if err != nil {
			return err
		}
		defer unix.Close(file)
		address = append(address[:familyBytes], descriptorPath(file)+"\x00"...)
	}
	return c.connectAsAsked(socket, address)
}

// openOwnSocket opens the file of a socket that the command listens on.
func (s *supervisor) openOwnSocket(path string) (int, error) {
	file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := s.sockets.check(file); err != nil {
		unix.Close(file)
		return -1, err
	}
	return file, nil
}

// connectAsAsked gives the result that the kernel would, or errWouldBlock where it would wait.
func (c *connectCall) connectAsAsked(socket int, address []byte) error {
	flags, err := unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if flags&unix.O_NONBLOCK != 0 {
		return connectTo(socket, address)
	}
	err = connectAtOnce(socket, address)
	isWaiting := errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EAGAIN) && isUnix(socket)
	switch {
	case !isWaiting || c.hasTimedOut(socket):
		return err
	case isSignalled(c.thread):
		return errInterrupted
	}
	return errWouldBlock
}

func (c *connectCall) hasTimedOut(socket int) bool {
	limit, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	return err == nil && limit.Nano() > 0 && time.Since(c.started) >= time.Duration(limit.Nano())
}

// connectAtOnce connects a blocking socket as if it were not.
func connectAtOnce(socket int, address []byte) error {
	const nonblockingRequest = 0x5421 // FIONBIO
	if err := unix.IoctlSetPointerInt(socket, nonblockingRequest, 1); err != nil {
		return err
	}
	err := connectTo(socket, address)
	if errors.Is(err, unix.EINPROGRESS) {
		err = connectTo(socket, address) // On loopback, the handshake is usually over by now.
	}
	if errors.Is(err, unix.EALREADY) {
		err = unix.EINPROGRESS
	}
	_ = unix.IoctlSetPointerInt(socket, nonblockingRequest, 0) // It has just worked.
	return err
}

func connectTo(socket int, address []byte) error {
	_, _, errno := unix.Syscall(
		unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	if errno != 0 {
		return errno
	}
	return nil
}

func readAddress(c *call) ([]byte, error) {
	size := int(int32(c.args[2]))
	if size < familyBytes || size > maxAddressBytes {
		return nil, unix.EINVAL
	}
	return readMemory(c.thread, c.args[1], size)
}

// pathIn returns the path in the address of a Unix socket, or "" for any other address.
func pathIn(address []byte) string {
	if binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return ""
	}
	path, _, _ := bytes.Cut(address[familyBytes:], []byte{0})
	return string(path)
}

// asSeenBy returns a path that leads here to where path leads for a thread.
func asSeenBy(thread uint32, path string) string {
	if rest, isOwn := strings.CutPrefix(path, "/proc/self/"); isOwn {
		return procPath(thread) + "/" + rest
	}
	if strings.HasPrefix(path, "/") {
		return procPath(thread) + "/root" + path
	}
	return procPath(thread) + "/cwd/" + path
}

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
func (s *supervisor) listen(c *call) answer {
	socket, err := s.descriptor(c)
	if err != nil {
		return proceed
	}
	defer unix.Close(socket)
	if !isUnix(socket) {
		return proceed
	}
	file, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unixFileRequest, 0)
	if errno != 0 {
		return proceed // An abstract socket has no file.
	}
	defer unix.Close(int(file))
	if err := s.sockets.add(socket, int(file)); err != nil {
		return result(err)
	}
	return proceed
}

func isUnix(socket int) bool {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	return err == nil && family == unix.AF_UNIX
}
