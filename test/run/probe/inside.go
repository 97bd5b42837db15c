//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// send takes NETWORK ADDRESS. The network "pair" is one end of a datagram socketpair.
func send(args []string) {
	if args[0] == "pair" {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err == nil {
			err = unix.Sendto(pair[0], []byte("leak"), 0, &unix.SockaddrUnix{Name: args[1]})
		}
		fmt.Println(err)
		return
	}
	conn, err := net.Dial(args[0], args[1])
	if err == nil {
		_, err = io.WriteString(conn, "leak")
	}
	fmt.Println(err)
}

// lookup takes SERVER NAME.
func lookup(args []string) {
	r := net.Resolver{PreferGo: true, Dial: func(_ context.Context, network, _ string) (net.Conn, error) { return net.Dial(network, args[0]) }}
	addrs, _ := r.LookupHost(context.Background(), args[1])
	fmt.Println(addrs)
}

// serve takes ADDRESS COMMAND, and serves a page there while the command runs.
func serve(args []string) {
	ln, err := net.Listen("tcp", args[0])
	must(err)
	go func() {
		_ = http.Serve(ln, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "own page") }))
	}()
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	must(cmd.Run())
}

// calls prints how the kernel answers each call. Nothing is connected, and the
// ioctls have no descriptor, so only a filter answers them with EPERM.
func calls([]string) {
	say := func(name string, err error) {
		result := "ok"
		if errno, _ := errors.AsType[syscall.Errno](err); errno != 0 {
			result = unix.ErrnoName(errno)
		}
		fmt.Printf("%s=%s\n", name, result)
	}
	for name, a := range map[string][3]int{
		"inet": {unix.AF_INET, unix.SOCK_STREAM}, "unix": {unix.AF_UNIX, unix.SOCK_STREAM}, "unixgram": {unix.AF_UNIX, unix.SOCK_DGRAM},
		"vsock": {unix.AF_VSOCK, unix.SOCK_STREAM}, "packet": {unix.AF_PACKET, unix.SOCK_RAW},
		"route": {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE}, "uevent": {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_KOBJECT_UEVENT},
	} {
		_, err := unix.Socket(a[0], a[1], a[2])
		say(name, err)
	}
	for name, a := range map[string][2]int{
		"pair-stream": {unix.AF_UNIX, unix.SOCK_STREAM}, "pair-seqpacket": {unix.AF_UNIX, unix.SOCK_SEQPACKET},
		"pair-dgram": {unix.AF_UNIX, unix.SOCK_DGRAM}, "pair-raw": {unix.AF_UNIX, unix.SOCK_RAW}, "pair-inet": {unix.AF_INET, unix.SOCK_STREAM},
	} {
		_, err := unix.Socketpair(a[0], a[1]|unix.SOCK_CLOEXEC, 0)
		say(name, err)
	}
	for name, a := range map[string][2]uintptr{
		"uring-setup": {unix.SYS_IO_URING_SETUP}, "uring-enter": {unix.SYS_IO_URING_ENTER}, "uring-register": {unix.SYS_IO_URING_REGISTER},
		"tiocsti": {unix.SYS_IOCTL, unix.TIOCSTI}, "tioclinux": {unix.SYS_IOCTL, unix.TIOCLINUX}, "tiocgwinsz": {unix.SYS_IOCTL, unix.TIOCGWINSZ},
		"x32": {0x40000000 | unix.SYS_GETPID},
	} {
		_, _, errno := unix.Syscall(a[0], ^uintptr(0), a[1], 0)
		say(name, errno)
	}
}

// signals prints its own pid and its parent's, then each signal that it gets.
// With an argument it first leaves the process group.
func signals(args []string) {
	if len(args) > 0 {
		must(unix.Setpgid(0, 0))
	}
	got := make(chan os.Signal, 64)
	signal.Notify(got, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGALRM, unix.SIGABRT, unix.SIGWINCH, unix.SIGXCPU, unix.SIGVTALRM)
	fmt.Println("pids", os.Getpid(), os.Getppid())
	for s := range got {
		fmt.Println(unix.SignalName(s.(syscall.Signal)))
	}
}
