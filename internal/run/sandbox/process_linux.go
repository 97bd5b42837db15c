package sandbox

import (
	"os"
	"regexp"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// self returns a path to this program, which holds even if its file has been replaced.
func self() string { return "/proc/self/exe" }

func dieWithParent() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0))
}

var pidInInfo = regexp.MustCompile(`(?m)^Pid:\t(\d+)$`)

// processOf returns the process behind a pidfd, or nil if it has ended.
func processOf(pidfd *os.File) *os.Process {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(int(pidfd.Fd())))
	match := pidInInfo.FindSubmatch(info)
	if match == nil {
		return nil
	}
	pid, _ := strconv.Atoi(string(match[1])) // The pattern has checked it.
	process, _ := os.FindProcess(pid)        // On Unix this cannot fail.
	return process
}

// raise stops or ends this process with the command's own signal, which shells
// report. os/signal cannot lend a handler out, so it is swapped for the default
// one directly.
func raise(sig syscall.Signal) {
	type action [8]uint64 // room for any kernel's sigaction; zeros are SIG_DFL
	swap := func(to, from *action) bool {
		const maskBytes = 8
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
			uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), maskBytes, 0, 0)
		return errno == 0
	}
	var saved action
	if swap(&action{}, &saved) { // It fails for SIGSTOP, which has no handler.
		defer swap(&saved, &action{})
	}
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
}

// ForbidCoreDump keeps this process's memory out of a core file, which the command could
// cause with a signal. It must follow the stage's start, which needs a dumpable parent.
func ForbidCoreDump() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // It fails only for a wrong argument.
}
