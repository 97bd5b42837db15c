package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file gets the terminal back from an interactive shell in a confined command. Such a
// shell cannot return it, because the wrapper's process group has no number in its namespace.
// dash tries to, and fails. bash does not try.

// terminalReturned stands in the stage's reports in place of a status. The wrapper answers
// with a byte once it has the terminal.
const terminalReturned = ^syscall.WaitStatus(0)

// setForeground handles tcsetpgrp, in the stage. Only the wrapper can name its own group.
func (s *supervisor) setForeground(c *call) answer {
	group, err := readInt(c.thread, c.args[2])
	if err != nil || group != outside {
		return proceed
	}
	if session, err := unix.Getsid(int(c.thread)); err != nil || session != outside {
		return proceed
	}
	tty, err := s.descriptor(c)
	if err != nil {
		return result(err)
	}
	defer unix.Close(tty)
	if holder, err := foregroundOf(tty); err != nil || holder == outside {
		return result(err)
	}
	control := <-s.wrapper
	defer func() { s.wrapper <- control }()
	if err := binary.Write(control, binary.NativeEndian, terminalReturned); err != nil {
		return result(err)
	}
	_, err = control.Read(make([]byte, 1))
	return result(err)
}

// readStatus returns the next stop or end that the stage reports, in the wrapper.
func readStatus(control *os.File) (status syscall.WaitStatus, err error) {
	for {
		err := binary.Read(control, binary.NativeEndian, &status)
		needsTerminal := status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU
		switch {
		case err != nil:
			return 0, err
		case status == terminalReturned:
			takeTerminal(func(int) bool { return true })
			_, _ = control.Write([]byte{0}) // If the stage has died, the next read says so.
		case needsTerminal && takeTerminal(hasEnded):
			_ = syscall.Kill(0, syscall.SIGCONT) // The terminal has stopped the whole group.
		default:
			return status, nil
		}
	}
}

// reclaimTerminal takes the terminal back from a process group that has ended.
func reclaimTerminal() { takeTerminal(hasEnded) }

func hasEnded(group int) bool { return errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) }

// takeTerminal brings this process's group to the foreground, if it may displace the one there.
func takeTerminal(mayDisplace func(group int) bool) (taken bool) {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	if holder, err := foregroundOf(tty); err != nil || !mayDisplace(holder) {
		return false
	}
	// The terminal obeys a thread in the background only while it blocks SIGTTOU.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before); err != nil {
		return false
	}
	err = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, syscall.Getpgrp())
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // It has just worked.
	return err == nil
}

func foregroundOf(tty int) (group int, err error) { return unix.IoctlGetInt(tty, unix.TIOCGPGRP) }
