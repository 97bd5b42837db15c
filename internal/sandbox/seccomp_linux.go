package sandbox

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in seccomp_data. An argument's is that of its low half, which is all
// that the kernel reads of these.
const (
	callNumber   = 0
	architecture = 4
	arg0         = 16
	arg1         = 24
	arg2         = 32
)

const (
	x32Calls     = 0x40000000 // the same architecture value, other call numbers
	sockTypeMask = 0xf
)

// Both are little-endian, and neither has socketcall.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

func installFilter(unixSockets bool) error {
	native, ok := architectures[runtime.GOARCH]
	if !ok {
		return errors.New("there is one only for amd64 and arm64")
	}
	code := filter(native, unixSockets)
	prog := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&prog))); errno != 0 {
		return errno
	}
	return nil
}

// filter allows only the sockets that a network namespace confines.
func filter(native uint32, unixSockets bool) program {
	allow, absent, denied := end(unix.SECCOMP_RET_ALLOW), fail(unix.ENOSYS), fail(unix.EPERM)
	unixSocket := denied
	if unixSockets {
		unixSocket = allow
	}
	socket := slices.Concat(load(arg0),
		on(unix.AF_INET, allow), on(unix.AF_INET6, allow), on(unix.AF_UNIX, unixSocket),
		on(unix.AF_NETLINK, load(arg2), on(unix.NETLINK_ROUTE, allow), on(unix.NETLINK_SOCK_DIAG, allow), fail(unix.EPROTONOSUPPORT)),
		fail(unix.EAFNOSUPPORT))
	// One of a datagram pair could still send to any path, such as /dev/log.
	pair := slices.Concat(load(arg0),
		on(unix.AF_UNIX, load(arg1), mask(sockTypeMask), on(unix.SOCK_STREAM, allow), on(unix.SOCK_SEQPACKET, allow), unixSocket),
		fail(unix.EAFNOSUPPORT))
	// These type into the terminal, for the shell outside to run.
	ioctl := slices.Concat(load(arg1), on(unix.TIOCSTI, denied), on(unix.TIOCLINUX, denied), allow)

	return slices.Concat(load(architecture),
		on(native, load(callNumber),
			when(unix.BPF_JGE, x32Calls, absent),
			on(unix.SYS_SOCKET, socket), on(unix.SYS_SOCKETPAIR, pair), on(unix.SYS_IOCTL, ioctl),
			// io_uring makes sockets without a system call that a filter could see.
			on(unix.SYS_IO_URING_SETUP, absent), on(unix.SYS_IO_URING_ENTER, absent), on(unix.SYS_IO_URING_REGISTER, absent),
			allow),
		end(unix.SECCOMP_RET_KILL_PROCESS))
}

// A program is classic BPF. Each branch must end in a verdict.
type program []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}
func mask(bits uint32) program {
	return program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}}
}
func end(verdict uint32) program    { return program{{Code: unix.BPF_RET | unix.BPF_K, K: verdict}} }
func fail(errno unix.Errno) program { return end(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func on(value uint32, branch ...program) program { return when(unix.BPF_JEQ, value, branch...) }

func when(test uint16, value uint32, branch ...program) program {
	body := slices.Concat(branch...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}
