package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/safetext"
)

// Exit statuses, as shells and container tools use them.
const (
	OwnFailure    = 125
	notExecutable = 126
	notFound      = 127
)

// stage becomes the command. It returns only if it cannot.
func stage(controlFD string, level Level, argv []string) int {
	runtime.LockOSThread() // capabilities and filters belong to the thread that calls exec
	fd, err := strconv.Atoi(controlFD)
	if err != nil {
		return OwnFailure
	}
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "control")
	port, err := prepare(fd, level)
	if err != nil {
		fmt.Fprint(control, err)
		return OwnFailure
	}
	if n, _ := control.Read(make([]byte, 1)); n == 0 {
		return OwnFailure
	}

	status, err := execute(argv, environment(os.Environ(), port, level))
	fmt.Fprintln(os.Stderr, safetext.Line(fmt.Sprintf("fetchgate: %s: %v", argv[0], err)))
	return status
}

func prepare(control int, level Level) (port int, err error) {
	if level != Unconfined {
		if err := confine(level); err != nil {
			return 0, err
		}
	}
	if err := dieWithParent(); err != nil {
		return 0, err
	}
	// Any fixed port could be one that the command wants for a server of its own.
	ln, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer ln.Close()
	raw, err := ln.SyscallConn()
	if err != nil {
		return 0, err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = unix.Sendmsg(control, []byte{0}, unix.UnixRights(int(fd)), nil, 0) })
	return ln.Addr().(*net.TCPAddr).Port, errors.Join(err, sendErr)
}
