package sandbox

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// outside is the number of any process group or session that was made outside the namespace.
// The command starts in the wrapper's group, as it must for terminals to work.
const outside = 0

// killGroup carries out kill(0, signal), and spares the group's members outside the namespace.
func killGroup(c *call) answer {
	group, err := unix.Getpgid(int(c.thread))
	if err != nil {
		return result(err)
	}
	if group != outside {
		return proceed // Nobody can move back into a group that has no number.
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return result(err)
	}
	signal := unix.Signal(int32(c.args[1]))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if group, err := unix.Getpgid(pid); err != nil || group != outside {
			continue
		}
		if err := unix.Kill(pid, signal); errors.Is(err, unix.EINVAL) {
			return result(err)
		}
	}
	return result(nil)
}

// asyncRequest is FIOASYNC, which sets O_ASYNC as F_SETFL can.
const asyncRequest = 0x5452

// setAsync carries out a call that asks for a signal when a descriptor has input. A
// terminal would send that signal, of the command's choosing, to its foreground process
// group, which has members outside the namespace. The stage acts on its own copy of the
// descriptor, since another thread could replace the one that was checked.
func (s *supervisor) setAsync(c *call) error {
	fd, err := s.descriptor(c)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if term.IsTerminal(fd) {
		return unix.EPERM
	}
	if c.number == unix.SYS_FCNTL {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, int(int32(c.args[2])))
		return err
	}
	value, err := readInt(c.thread, c.args[2])
	if err != nil {
		return err
	}
	return unix.IoctlSetPointerInt(fd, asyncRequest, value)
}
