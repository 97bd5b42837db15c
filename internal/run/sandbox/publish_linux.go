package sandbox

import (
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file is the socket maker, which gives the wrapper sockets of the command's network.

// sendMaker starts a maker if a port is published, and passes the channel to it out.
func sendMaker(control int, spec Spec) error {
	if len(spec.Publish) == 0 {
		return nil
	}
	channel, err := startMaker(spec)
	if err != nil {
		return err
	}
	return sendSockets(control, []syscall.Conn{channel})
}

// startMaker returns the wrapper's end of the channel to a new maker. Unless files are confined,
// the calling thread must have given up its rights, since the command can take the maker over.
func startMaker(spec Spec) (*os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	wrappers := os.NewFile(uintptr(pair[0]), "to the maker")
	makers := os.NewFile(uintptr(pair[1]), "to the wrapper")
	if spec.Files != nil {
		go makeSockets(makers)
		return wrappers, nil
	}
	// This stage becomes the command, so the maker is a process. It is the wrapper's child, since
	// the command may wait for all of its own, and is in a session that Ctrl-C does not reach.
	defer makers.Close()
	_, err = syscall.ForkExec(self(), []string{makerName}, &syscall.ProcAttr{
		Files: []uintptr{uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Cloneflags: unix.CLONE_PARENT, Setsid: true},
	})
	if err != nil {
		return nil, fmt.Errorf("starting the process for --publish: %w", err)
	}
	return wrappers, nil
}

// makeSockets answers each byte with new sockets, until the wrapper closes the channel.
func makeSockets(file *os.File) {
	var channel *net.UnixConn
	if adopt(&channel, file, net.FileConn) != nil {
		return // The wrapper finds the channel closed.
	}
	defer channel.Close()
	request := make([]byte, 1)
	for {
		if _, err := channel.Read(request); err != nil {
			return
		}
		var sockets []int
		for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
			socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				break // The wrapper makes do with those that it gets.
			}
			sockets = append(sockets, socket)
		}
		// If the wrapper has gone, the next read says so.
		_, _, _ = channel.WriteMsgUnix(request, unix.UnixRights(sockets...), nil)
		for _, socket := range sockets {
			unix.Close(socket)
		}
	}
}
