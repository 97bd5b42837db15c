// Package sandbox runs a command whose only network is a listener that the
// caller holds.
//
// The program starts itself twice more. The stage prepares the namespaces,
// passes the listener out and becomes the command. The witness helps to pass
// signals on exactly once.
package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Level is how far a command is confined.
type Level string

// The levels.
const (
	Isolated    Level = "isolated"
	UnixSockets Level = "unix-sockets" // isolated, but for Unix sockets
	Unconfined  Level = "unconfined"   // only the variables are set
)

// The names under which the program starts itself. The witness's must not
// match "pkill fetchgate", or that would look like a signal to the whole group.
const (
	stageName   = "fetchgate-stage"
	witnessName = "signal-witness"
)

// Reenter must come first in main. In a stage or a witness it does not return.
func Reenter() {
	switch {
	case os.Args[0] == stageName && len(os.Args) > 3:
		os.Exit(stage(os.Args[1], Level(os.Args[2]), os.Args[3:]))
	case os.Args[0] == witnessName:
		watch()
		os.Exit(0)
	}
}

// Run runs argv with env and the proxy variables, and returns its status as a
// shell would. The command starts only once serve, which must not block, has
// taken the listener.
func Run(argv, env []string, level Level, serve func(net.Listener)) (status int, err error) {
	// The kernel kills the command when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	attr, err := namespaces(level)
	if err != nil {
		return 0, err
	}
	w, err := startWitness()
	if err != nil {
		return 0, err
	}
	defer w.stop()
	child, control, err := startStage(argv, env, level, attr)
	if err != nil {
		return 0, cannotStart(level, err)
	}
	defer control.Close()
	ln, err := receiveListener(control)
	if err != nil {
		_ = child.Kill() // it may have gone already
		_, _ = child.Wait()
		return 0, cannotStart(level, err)
	}
	serve(ln)
	defer w.forwardTo(child)()
	_, _ = control.Write([]byte{0}) // if the stage has died, its status tells
	return w.wait(child.Pid)
}

func cannotStart(level Level, err error) error {
	if level == Unconfined {
		return fmt.Errorf("cannot start the command: %w", err)
	}
	return fmt.Errorf("cannot isolate the command: %w\nhint: %s; --no-isolate runs it unconfined", err, remedy())
}

// startStage leaves the stage's end of the control socket where it is, since
// moving it to descriptor 3 could replace one that the command is to inherit.
func startStage(argv, env []string, level Level, attr *syscall.SysProcAttr) (*os.Process, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(pair[1])
	unix.CloseOnExec(pair[0])
	control := os.NewFile(uintptr(pair[0]), "control")
	child, err := os.StartProcess(self(), append([]string{stageName, strconv.Itoa(pair[1]), string(level)}, argv...),
		&os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: attr})
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		control.Close()
		return nil, nil, fmt.Errorf("making its process: %w", pathErr.Err)
	}
	return child, control, err
}

// receiveListener reads the stage's one message: a listener, or what went wrong.
func receiveListener(control *os.File) (net.Listener, error) {
	text, rights := make([]byte, 1024), make([]byte, unix.CmsgSpace(4))
	var n, rightsLen int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		n, rightsLen, _, _, err = unix.Recvmsg(int(control.Fd()), text, rights, 0)
	}
	if err != nil {
		return nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsLen])
	if len(messages) == 0 {
		if n == 0 {
			return nil, errors.New("its process died during set-up")
		}
		return nil, errors.New(string(text[:n]))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}
