package sandbox

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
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
	listeners, err := listenBesidePublished(spec)
	if err != nil {
		return nil, err
	}
	direct := directSockets(spec)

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
	if err := sendSockets(control, listeners); err != nil {
		return nil, err
	}
	if err := sendSockets(control, direct); err != nil {
		return nil, err
	}
	return start, sendMaker(control, spec)
}

// say is the stage's [safetext.Printer].
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "fetchgate:", safetext.Error(fmt.Errorf(format, args...)))
}

// listen returns the proxy's listener, and then those of the host ports.
func listen(hostPorts []uint16) ([]syscall.Conn, error) {
	config := net.ListenConfig{Control: sharePort}
	config.SetMultipathTCP(false)
	var listeners []syscall.Conn
	add := func(network, host string, port uint16) error {
		ln, err := config.Listen(context.Background(), network, net.JoinHostPort(host, strconv.Itoa(int(port))))
		if err == nil {
			listeners = append(listeners, ln.(*net.TCPListener))
		}
		return err
	}
	for _, port := range hostPorts {
		if err := add("tcp4", "127.0.0.1", port); err != nil {
			return nil, err
		}
		_ = add("tcp6", "::1", port) // A machine without IPv6 has no ::1 for localhost to mean.
	}
	// Any fixed port could be one that the command wants for a server of its own.
	proxy, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	return append([]syscall.Conn{proxy}, listeners...), err
}

// sendSockets passes sockets to the wrapper in one message, and closes them here.
func sendSockets(control int, sockets []syscall.Conn) error {
	defer closeAll(sockets)
	var fds []int
	for _, socket := range sockets {
		raw, err := socket.SyscallConn()
		if err != nil {
			return err
		}
		if err := raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) }); err != nil {
			return err
		}
	}
	return unix.Sendmsg(control, []byte{0}, unix.UnixRights(fds...), nil, 0)
}

func closeAll(sockets []syscall.Conn) {
	for _, socket := range sockets {
		socket.(io.Closer).Close()
	}
}
