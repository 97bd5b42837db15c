package sandbox

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// eachInherited calls visit for every descriptor that a command would inherit.
func eachInherited(visit func(fd int, stat *unix.Stat_t) error) error {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return err
		}
		if err := visit(fd, &stat); err != nil {
			return err
		}
	}
	return nil
}

// closeInheritedSockets spares the standard streams, files and pipes. A socket
// keeps the network in which it was made.
func closeInheritedSockets() error {
	return eachInherited(func(fd int, stat *unix.Stat_t) error {
		if fd > unix.Stderr && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			unix.CloseOnExec(fd)
		}
		return nil
	})
}

// reopenInherited must run while the machine's files are still there, and read-only. A descriptor
// keeps the mount on which it was opened, so through /proc/self/fd the command could
// write to a file that it was given to read, or walk from a folder to any other.
func reopenInherited() error {
	return eachInherited(func(fd int, stat *unix.Stat_t) error {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil {
			return err
		}
		kind := stat.Mode & unix.S_IFMT
		isOnlyRead := kind == unix.S_IFREG && flags&unix.O_ACCMODE == unix.O_RDONLY && stat.Nlink > 0
		isDevice := kind == unix.S_IFBLK || kind == unix.S_IFCHR && !term.IsTerminal(fd)
		switch {
		case kind == unix.S_IFDIR || flags&unix.O_PATH != 0:
			if fd <= unix.Stderr {
				return hint.Add(fmt.Errorf("descriptor %d is a folder", fd), "give it a file or a pipe")
			}
			// The stage must not keep it either, since it looks up paths for the command.
			return unix.Close(fd)
		case kind == unix.S_IFSOCK && !hasFixedPeer(fd):
			return hint.Add(fmt.Errorf("descriptor %d is a socket that could be aimed elsewhere", fd),
				"give it a file or a pipe")
		case isOnlyRead || isDevice:
			if err := reopen(fd, flags, stat); err != nil {
				return hint.Add(fmt.Errorf("descriptor %d cannot be made read-only: %w", fd, err),
					"pass it through a pipe, as in: cat FILE | fetchgate run ARGS")
			}
		}
		return nil
	})
}

// hasFixedPeer reports whether a socket can only ever reach the peer that it has. A TCP
// socket can be connected anew, and a datagram can be sent anywhere.
func hasFixedPeer(socket int) bool {
	kind, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil || kind == unix.SOCK_DGRAM || !isUnix(socket) {
		return false
	}
	_, err = unix.Getpeername(socket)
	return err == nil
}

func reopen(fd, flags int, was *unix.Stat_t) error {
	path, err := os.Readlink(descriptorPath(fd))
	if err != nil {
		return err
	}
	const kept = unix.O_ACCMODE | unix.O_APPEND | unix.O_NONBLOCK
	again, err := unix.Open(path, flags&kept|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(again)
	var now unix.Stat_t
	if err := unix.Fstat(again, &now); err != nil {
		return err
	}
	if now.Dev != was.Dev || now.Ino != was.Ino {
		return unix.ESTALE
	}
	// A device may have no position to keep.
	if offset, err := unix.Seek(fd, 0, io.SeekCurrent); err == nil && offset > 0 {
		if _, err := unix.Seek(again, offset, io.SeekStart); err != nil {
			return err
		}
	}
	return unix.Dup3(again, fd, 0)
}
