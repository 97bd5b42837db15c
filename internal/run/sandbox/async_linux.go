package sandbox

import (
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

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
