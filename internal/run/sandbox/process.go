package sandbox

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// nextOwnStatus waits until a stage that has become the command stops or ends.
func (s *Sandbox) nextOwnStatus() (status syscall.WaitStatus, err error) {
	for {
		_, err = syscall.Wait4(s.stage.Pid, &status, syscall.WUNTRACED, nil)
		if !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

// awaitConfined returns the command once the stage has started it as its child. If the
// command is not running, it returns the stage.
func (s *Sandbox) awaitConfined() *os.Process {
	pidfds, _ := receiveFiles(s.control) // If the stage has died, its status tells.
	if len(pidfds) == 0 {
		return s.stage
	}
	defer pidfds[0].Close()
	return cmp.Or(processOf(pidfds[0]), s.stage)
}

// nextConfinedStatus waits until the stage reports that its child has stopped or ended. It
// returns an end only once the stage has gone. By then the kernel has killed every other
// process in its namespace. The stage's own failure outranks that end.
func (s *Sandbox) nextConfinedStatus() (syscall.WaitStatus, error) {
	status, err := readStatus(s.control)
	if err == nil && status.Stopped() {
		return status, nil
	}
	state, waitErr := s.stage.Wait()
	if waitErr != nil || err == nil && state.ExitCode() != OwnFailure {
		return status, waitErr
	}
	return state.Sys().(syscall.WaitStatus), nil
}

// interrupted is set when SIGINT has killed the command.
var interrupted atomic.Bool

// Exit is os.Exit for main, but after Ctrl-C has killed the command it kills
// this process too. A shell reports 130 either way, but only then does it also
// end the script or loop around it.
func Exit(status int) {
	if interrupted.Load() && status == 128+int(syscall.SIGINT) && inForeground() {
		runtime.LockOSThread()
		raise(syscall.SIGINT)
	}
	os.Exit(status)
}

// inForeground reports whether Ctrl-C can reach this process.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
