package sandbox

import (
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Exit statuses, as shells and container tools use them.
const (
	OwnFailure    = 125
	NotExecutable = 126
	NotFound      = 127
)

// stage becomes the command, and then returns only if it cannot. If files are
// confined, it returns when the command has ended.
func stage(controlFD string) int {
	runtime.LockOSThread() // Capabilities and filters belong to the thread that calls exec.
	fd, err := strconv.Atoi(controlFD)
	if err != nil {
		return OwnFailure
	}
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "control")
	var spec Spec
	orders := gob.NewDecoder(control)
	if err := orders.Decode(&spec); err != nil {
		return OwnFailure
	}

	start, err := prepare(fd, spec)
	if err != nil {
		// If the parent has gone, nobody is left to tell.
		_, _ = control.Write([]byte{0}) // It has no listeners attached.
		_ = gob.NewEncoder(control).Encode(stageFailure{Cause: err.Error(), Hint: hint.Of(err)})
		return OwnFailure
	}
	// The wrapper sends the environment once it serves the listeners.
	var env []string
	if err := orders.Decode(&env); err != nil {
		return OwnFailure
	}
	return start(control, env)
}

// A stageFailure is what the stage sends in place of its listeners if its set-up fails.
type stageFailure struct{ Cause, Hint string }

// A starter runs the command with an environment, and returns the stage's exit status.
type starter func(control *os.File, env []string) int

// prepare does all that can fail before the command is looked for, and sends the
// listeners out.
func prepare(control int, spec Spec) (start starter, err error) {
	if !spec.NoIsolate {
		if err := isolateNetwork(); err != nil {
			return nil, err
		}
	}
	listeners, err := listen(spec.HostPorts)
	if err != nil {
		return nil, err
	}

	start = func(_ *os.File, env []string) int { return execute(spec.Argv, env, syscall.Exec) }
	if spec.Files != nil {
		start, err = confine(spec)
	} else if !spec.NoIsolate {
		err = restrictThread(spec)
	}
	if err == nil {
		err = dieWithParent()
	}
	if err != nil {
		return nil, err
	}
	return start, sendListeners(control, listeners)
}

// say is the stage's [safetext.Printer].
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "fetchgate:", safetext.Error(fmt.Errorf(format, args...)))
}

// listen returns the proxy's listener, and then those of the host ports.
func listen(hostPorts []uint16) ([]*net.TCPListener, error) {
	loopback := net.IPv4(127, 0, 0, 1)
	var listeners []*net.TCPListener
	for _, port := range hostPorts {
		ln, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback, Port: int(port)})
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, ln)
		// A machine without IPv6 has no ::1 for localhost to mean.
		ln, err = net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: int(port)})
		if err == nil {
			listeners = append(listeners, ln)
		}
	}
	// Any fixed port could be one that the command wants for a server of its own.
	proxy, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback})
	return append([]*net.TCPListener{proxy}, listeners...), err
}

// sendListeners passes the listeners to the wrapper, and closes them here.
func sendListeners(control int, listeners []*net.TCPListener) error {
	var fds []int
	for _, ln := range listeners {
		defer ln.Close()
		raw, err := ln.SyscallConn()
		if err != nil {
			return err
		}
		if err := raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) }); err != nil {
			return err
		}
	}
	return unix.Sendmsg(control, []byte{0}, unix.UnixRights(fds...), nil, 0)
}
