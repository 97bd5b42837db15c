package sandbox

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// A call is a system call that the filter has handed to the stage, as struct seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// An answer is a struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32 // negative
	flags uint32
}

// proceed lets the kernel carry out the call as it then stands. That is safe only
// if nothing that the caller can still change has been judged.
var proceed = answer{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

// result ends a call that the stage has carried out, or has refused, with err.
func result(err error) answer {
	if err == nil {
		return answer{}
	}
	errno, isErrno := errors.AsType[unix.Errno](err)
	if !isErrno {
		errno = unix.EPERM
	}
	return answer{errno: -int32(errno)}
}

const (
	// receivers is the number of threads that wait for calls. More would let more signals
	// in, since each call wakes them all.
	receivers = 4
	// maxCallsAtOnce bounds the threads and descriptors that calls take in the stage.
	maxCallsAtOnce = 8
)

// A supervisor answers the calls of a confined command.
type supervisor struct {
	notifications int
	sockets       ownSockets
	running       chan struct{} // has an element for each call that is being worked on
	wrapper       chan *os.File // holds the control socket, while no call is using it
}

// supervise starts to answer calls.
//
// Until a call is received, a signal fails it with EINTR. Programs do not expect that of a
// connect that cannot block, and no kernel can prevent it. So that this moment is as short
// as can be, a thread that does nothing else waits on the caller's own processor.
func supervise(notifications int, wrapper chan *os.File) error {
	sockets, err := newOwnSockets()
	if err != nil {
		return err
	}
	s := &supervisor{
		notifications: notifications,
		sockets:       sockets,
		running:       make(chan struct{}, maxCallsAtOnce),
		wrapper:       wrapper,
	}
	// Linux before 6.6 lacks this, and is only slower.
	_ = unix.IoctlSetInt(notifications, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // With over 1,024 processors, no thread is tied to any.
	for _, processors := range shareProcessors(allowed, receivers) {
		go s.receiveOn(processors)
	}
	return nil
}

// shareProcessors deals the processors into n sets, and starts again if they are too few.
func shareProcessors(allowed unix.CPUSet, n int) []unix.CPUSet {
	var numbers []int
	for cpu := 0; len(numbers) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			numbers = append(numbers, cpu)
		}
	}
	sets := make([]unix.CPUSet, n)
	for i := 0; len(numbers) > 0 && i < max(n, len(numbers)); i++ {
		sets[i%n].Set(numbers[i%len(numbers)])
	}
	return sets
}

func (s *supervisor) receiveOn(processors unix.CPUSet) {
	runtime.LockOSThread()
	_ = unix.SchedSetaffinity(0, &processors) // A thread that runs elsewhere is only slower.
	for {
		c := new(call)
		err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(c))
		switch {
		case err == nil:
			go s.reply(c)
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ENOENT): // The caller has been interrupted or killed.
			if s.hasNoCallers() {
				return
			}
		default:
			// Every later call would wait for ever.
			say("receiving the command's system calls: %w", err)
			os.Exit(OwnFailure)
		}
	}
}

// hasNoCallers reports whether the command's last process has ended.
func (s *supervisor) hasNoCallers() bool {
	watched := []unix.PollFd{{Fd: int32(s.notifications)}}
	_, err := unix.Poll(watched, 0)
	return err == nil && watched[0].Revents&unix.POLLHUP != 0
}

func (s *supervisor) handle(c *call) answer {
	if c.number == unix.SYS_CONNECT {
		return result(s.connect(c)) // It may wait, and so takes a turn for each attempt.
	}
	defer s.takeTurn()()
	switch c.number {
	case unix.SYS_LISTEN:
		return s.listen(c)
	case unix.SYS_FCNTL:
		return result(s.setAsync(c))
	case unix.SYS_IOCTL:
		if uint32(c.args[1]) == unix.TIOCSPGRP {
			return s.setForeground(c)
		}
		return result(s.setAsync(c))
	case unix.SYS_KILL:
		return killGroup(c)
	case unix.SYS_CLONE, unix.SYS_UNSHARE:
		explainCgroupNamespaces()
		return proceed
	}
	return result(unix.ENOSYS)
}

func (s *supervisor) takeTurn() (end func()) {
	s.running <- struct{}{}
	return func() { <-s.running }
}

func (s *supervisor) reply(c *call) {
	a := s.handle(c)
	a.id = c.id
	_ = s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a)) // The caller may have been killed.
}

func (s *supervisor) ioctl(request uintptr, argument unsafe.Pointer) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.notifications), request, uintptr(argument))
	if errno != 0 {
		return errno
	}
	return nil
}

const maxCgroupNamespaces = "/proc/sys/user/max_cgroup_namespaces"

// explainCgroupNamespaces speaks for the kernel, which refuses one with a bare ENOSPC.
var explainCgroupNamespaces = sync.OnceFunc(func() {
	limit, _ := os.ReadFile(maxCgroupNamespaces) // A kernel without it has nothing to explain.
	if string(limit) == "0\n" {
		say("%w", hint.New("cgroup namespaces are off, since one could reach your other processes",
			"give bwrap --unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts "+
				"in place of --unshare-all"))
	}
})
