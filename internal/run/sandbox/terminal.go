package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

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
