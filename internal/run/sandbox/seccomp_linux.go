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

// filterRules say how a filter differs from the plainest one.
type filterRules struct {
	allUnixSockets bool
	confined       bool // The command has a PID namespace.
	supervised     bool // The stage answers some calls, which lets the command's own Unix sockets work.
	signalsScoped  bool // Landlock keeps the command's signals inside.
	noCgroups      bool // The kernel refuses the command a cgroup namespace, which the stage explains.
}

// installFilter filters the calling thread. If it is supervised, the result is the
// descriptor of the notifications.
func installFilter(rules filterRules) (int, error) {
	native, ok := architectures[runtime.GOARCH]
	if !ok {
		return -1, errors.New("there is one only for amd64 and arm64")
	}
	var flags uintptr
	if rules.supervised {
		// Without the second flag, a signal would restart a connect that has been made already.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	return filter(native, rules).install(flags)
}

func (p program) install(flags uintptr) (int, error) {
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	result, _, errno := unix.Syscall(
		unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// filter allows only the sockets that a network namespace confines, or the stage supervises.
func filter(native uint32, rules filterRules) program {
	allow := end(unix.SECCOMP_RET_ALLOW)
	absent := fail(unix.ENOSYS)
	denied := fail(unix.EPERM)
	unixSocket := denied
	if rules.allUnixSockets {
		unixSocket = allow
	}
	// A datagram socket could send to any path, such as /dev/log, without a connect.
	connectedOnly := slices.Concat(load(arg1), mask(sockTypeMask),
		on(unix.SOCK_STREAM, allow), on(unix.SOCK_SEQPACKET, allow), unixSocket)
	if rules.supervised {
		unixSocket = connectedOnly
	}
	netlink := slices.Concat(load(arg2),
		on(unix.NETLINK_ROUTE, allow), on(unix.NETLINK_SOCK_DIAG, allow), fail(unix.EPROTONOSUPPORT))
	socket := slices.Concat(load(arg0),
		on(unix.AF_INET, allow), on(unix.AF_INET6, allow), on(unix.AF_UNIX, unixSocket),
		on(unix.AF_NETLINK, netlink),
		fail(unix.EAFNOSUPPORT))
	pair := slices.Concat(load(arg0), on(unix.AF_UNIX, connectedOnly), fail(unix.EAFNOSUPPORT))
	// These type into the terminal, for the shell outside to run.
	ioctl := slices.Concat(load(arg1), on(unix.TIOCSTI, denied), on(unix.TIOCLINUX, denied), allow)

	return slices.Concat(load(architecture),
		on(native, load(callNumber),
			when(unix.BPF_JGE, x32Calls, absent),
			confinedCalls(rules),
			on(unix.SYS_SOCKET, socket), on(unix.SYS_SOCKETPAIR, pair), on(unix.SYS_IOCTL, ioctl),
			// io_uring makes sockets without a system call that a filter could see.
			on(unix.SYS_IO_URING_SETUP, absent), on(unix.SYS_IO_URING_ENTER, absent),
			on(unix.SYS_IO_URING_REGISTER, absent),
			allow),
		end(unix.SECCOMP_RET_KILL_PROCESS))
}

// confinedCalls returns the branches for a command whose processes are confined.
func confinedCalls(rules filterRules) program {
	if !rules.confined {
		return nil
	}
	allow := end(unix.SECCOMP_RET_ALLOW)
	absent := fail(unix.ENOSYS)
	denied := fail(unix.EPERM)
	ask := denied
	if rules.supervised {
		ask = end(unix.SECCOMP_RET_USER_NOTIF)
	}
	// The command's process group has members outside its namespace, which 0 would name.
	const ioprioGroup = 2
	ownGroup := slices.Concat(load(arg1), on(0, denied), allow)
	setFlags := slices.Concat(load(arg2), mask(unix.O_ASYNC), on(0, allow), ask)
	requests := on(asyncRequest, ask)
	if rules.supervised {
		requests = slices.Concat(requests, on(unix.TIOCSPGRP, ask))
	}
	calls := slices.Concat(
		on(unix.SYS_FCNTL, load(arg1), on(unix.F_SETFL, setFlags), allow),
		// Any other request goes on to the branches that follow, which expect the call's number.
		on(unix.SYS_IOCTL, load(arg1), requests, load(callNumber)),
		on(unix.SYS_SETPRIORITY, load(arg0), on(unix.PRIO_PGRP, ownGroup), allow),
		on(unix.SYS_IOPRIO_SET, load(arg0), on(ioprioGroup, ownGroup), allow),
		// The user's keyrings may hold credentials, and can be opened by their numbers.
		on(unix.SYS_KEYCTL, absent), on(unix.SYS_ADD_KEY, absent), on(unix.SYS_REQUEST_KEY, absent),
		// A listener of its own would get the calls that are meant for the stage.
		on(unix.SYS_SECCOMP, load(arg1), mask(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), on(0, allow), denied))
	if !rules.signalsScoped {
		calls = slices.Concat(calls, on(unix.SYS_KILL, load(arg0), on(0, ask), allow))
	}
	if rules.supervised && rules.noCgroups {
		newCgroup := slices.Concat(load(arg0), mask(unix.CLONE_NEWCGROUP), on(0, allow), ask)
		calls = slices.Concat(calls, on(unix.SYS_CLONE, newCgroup), on(unix.SYS_UNSHARE, newCgroup))
	}
	if rules.supervised && !rules.allUnixSockets {
		calls = slices.Concat(calls, on(unix.SYS_LISTEN, ask), on(unix.SYS_CONNECT, ask))
	}
	return calls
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
