package sandbox

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file looks into a thread that waits for the stage's answer.

// errInterrupted is the kernel's ERESTARTSYS. It runs the thread's signal handler, and then
// restarts the call or fails it with EINTR, as the handler asks. Only a thread for which
// isSignalled holds may get it, since any other would see the number itself.
const errInterrupted = unix.Errno(512)

// descriptor returns a copy of the caller's descriptor that is the call's first argument.
func (s *supervisor) descriptor(c *call) (int, error) {
	pidfd, err := unix.PidfdOpen(int(c.thread), 0)
	if err != nil {
		pidfd, err = unix.PidfdOpen(statusOf(c.thread).process, 0)
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	// The number could have passed to another process if the caller was killed.
	if err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)); err != nil {
		return -1, err
	}
	return unix.PidfdGetfd(pidfd, int(int32(c.args[0])), 0)
}

func readMemory(thread uint32, pointer uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(size)
	remote := unix.RemoteIovec{Base: uintptr(pointer), Len: size}
	n, err := unix.ProcessVMReadv(int(thread), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	if err == nil && n < size {
		err = unix.EFAULT
	}
	return data, err
}

func readInt(thread uint32, pointer uint64) (int, error) {
	const intBytes = 4
	value, err := readMemory(thread, pointer, intBytes)
	return int(int32(binary.NativeEndian.Uint32(value))), err
}

// isSignalled reports whether a signal is waiting for a thread's call to end. Any thread
// could take a signal to the process, but only the one that was chosen sleeps deeply.
func isSignalled(thread uint32) bool {
	status := statusOf(thread)
	return status.sleepsDeeply && (status.pending&^status.blocked != 0 || stopped(status.process))
}

type threadStatus struct {
	process      int
	sleepsDeeply bool   // Only a fatal signal can wake it.
	pending      uint64 // signals to the thread or its process, a bit for each
	blocked      uint64
}

// statusOf returns zeros for a thread that has ended.
func statusOf(thread uint32) (status threadStatus) {
	text, _ := os.ReadFile(procPath(thread) + "/status")
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		// The kernel writes these numbers, so they parse.
		switch name {
		case "Tgid":
			status.process, _ = strconv.Atoi(value)
		case "State":
			status.sleepsDeeply = strings.HasPrefix(value, "D")
		case "SigPnd", "ShdPnd":
			signals, _ := strconv.ParseUint(value, 16, 64)
			status.pending |= signals
		case "SigBlk":
			status.blocked, _ = strconv.ParseUint(value, 16, 64)
		}
	}
	return status
}

func procPath(thread uint32) string { return "/proc/" + strconv.Itoa(int(thread)) }
