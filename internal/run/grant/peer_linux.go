package grant

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// ownPeer returns the process id of a peer of this user, as the kernel noted it when the peer
// connected or listened. For any other it returns errStranger.
func ownPeer(conn *net.UnixConn) (pid int, err error) {
	peer, err := option(conn, func(socket int) (*unix.Ucred, error) {
		return unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return 0, errStranger
	}
	return int(peer.Pid), nil
}

// checkCaller admits only a process of this user that is in this process's namespaces. A command
// is in a user namespace below it, and nothing can move up.
func checkCaller(conn *net.UnixConn) error {
	pid, err := ownPeer(conn)
	if err != nil {
		return err
	}
	if err := checkNamespaces(conn, pid); err != nil {
		return hint.Add(fmt.Errorf("the run takes no grant from this process: %w", err),
			"use a terminal like the one that started the run, outside any sandbox or container")
	}
	return nil
}

func checkNamespaces(conn *net.UnixConn, pid int) error {
	pidfd, err := option(conn, func(socket int) (int, error) {
		return unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	})
	if errors.Is(err, unix.ENOPROTOOPT) {
		// Before Linux 6.5 the number may have been reused by now. A command still cannot connect.
		pidfd, err = unix.PidfdOpen(pid, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	folder := folderOf(pidfd)
	for _, kind := range []string{"user", "pid", "net"} {
		own, err := os.Stat("/proc/self/ns/" + kind)
		if err != nil {
			return err
		}
		if peers, err := os.Stat(folder + "/ns/" + kind); err != nil || !os.SameFile(own, peers) {
			return fmt.Errorf("it is not in the run's %s namespace", kind)
		}
	}
	// A process that still has its number has had it all along, so the folder was its own.
	if folderOf(pidfd) != folder {
		return errors.New("it has ended")
	}
	return nil
}

// folderOf returns the folder in /proc of a pidfd's process. For one that has ended, or is
// out of sight, there is no such folder.
func folderOf(pidfd int) string {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(pidfd)) // Without it, nothing matches.
	pid := "0"
	if match := regexp.MustCompile(`(?m)^Pid:\t(\d+)$`).FindSubmatch(info); match != nil {
		pid = string(match[1])
	}
	return "/proc/" + pid
}

// option reads one of a socket's options.
func option[T any](conn *net.UnixConn, get func(socket int) (T, error)) (value T, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return value, err
	}
	controlErr := raw.Control(func(socket uintptr) { value, err = get(int(socket)) })
	return value, errors.Join(controlErr, err)
}
