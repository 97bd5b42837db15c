package sandbox

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
)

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
