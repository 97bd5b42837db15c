package sandbox

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process is the command, as the wrapper sees it.
type process interface {
	// handle is for sending it signals.
	handle() *os.Process
	// nextStatus waits until it stops or ends.
	nextStatus() (syscall.WaitStatus, error)
}

// A directChild is a stage that has become the command.
type directChild struct{ child *os.Process }

func (c directChild) handle() *os.Process { return c.child }

func (c directChild) nextStatus() (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(c.child.Pid, &status, syscall.WUNTRACED, nil)
		if !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

// A confinedCommand is a child of the stage, which reports on it over the control socket.
type confinedCommand struct {
	stage   *os.Process
	command *os.Process
	control *os.File
}

// awaitConfined waits until the stage has started the command, or has failed to.
func awaitConfined(stage *os.Process, control *os.File) process {
	c := confinedCommand{stage: stage, command: stage, control: control}
	_, files, _ := receiveFiles(control, 1) // If the stage has died, its status tells.
	for _, pidfd := range files {
		if command := processOf(pidfd); command != nil {
			c.command = command
		}
		pidfd.Close()
	}
	return c
}

func (c confinedCommand) handle() *os.Process { return c.command }

// nextStatus reports an end only once the stage has gone. By then the kernel has
// killed every other process in its namespace. The stage's own failure outranks that end.
func (c confinedCommand) nextStatus() (syscall.WaitStatus, error) {
	status, err := readStatus(c.control)
	if err == nil && status.Stopped() {
		return status, nil
	}
	state, waitErr := c.stage.Wait()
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
