package grant

import "golang.org/x/sys/unix"

// showsLines reports whether standard error is a terminal in its ordinary mode, which full-screen
// programs and line editors leave. With TOSTOP, a write from the background would stop the run.
func showsLines() bool {
	const ordinary = unix.ICANON | unix.ECHO
	mode, err := unix.IoctlGetTermios(unix.Stderr, unix.TCGETS)
	return err == nil && mode.Lflag&(ordinary|unix.TOSTOP) == ordinary
}
