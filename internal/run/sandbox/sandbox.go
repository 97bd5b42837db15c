// Package sandbox runs a command whose only network is a listener that the
// caller holds, and can confine its files and processes too.
//
// The program starts itself twice more. The stage prepares the namespaces and
// passes the listeners out. It then becomes the command or, if files are confined,
// its parent and the first process of its namespace. The witness helps to pass
// signals on exactly once.
package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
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

// A Spec describes a command and its sandbox.
type Spec struct {
	Argv  []string
	Level Level
	// Files confines the command's files and processes. Nil leaves them alone.
	Files *mounts.Plan
	// HostPorts are ports on the command's loopback whose listeners the caller gets.
	HostPorts []uint16
	// BeforeStop, if set, is called before this process stops along with the command, and
	// its result once it goes on. The stage does not get it.
	BeforeStop func() (afterwards func())
}

// Listeners are on the command's loopback.
type Listeners struct {
	Proxy     net.Listener
	HostPorts []net.Listener // for each port one on 127.0.0.1, and one on ::1 if there is IPv6
}

// Reenter must come first in main. In a stage or a witness it does not return.
func Reenter() {
	switch {
	case os.Args[0] == stageName && len(os.Args) == 2:
		os.Exit(stage(os.Args[1]))
	case os.Args[0] == witnessName:
		watch()
		os.Exit(0)
	}
}

// Run runs a command with env and the proxy variables, and returns its status as a
// shell would. The command starts only once serve, which must not block, has taken
// the listeners.
func Run(spec Spec, env []string, serve func(Listeners)) (status int, err error) {
	// The kernel kills the stage when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	attr, err := namespaces(spec)
	if err != nil {
		return 0, err
	}
	w, err := startWitness()
	if err != nil {
		return 0, err
	}
	defer w.stop()
	child, control, err := startStage(env, attr)
	if err != nil {
		return 0, cannotStart(spec, err)
	}
	defer control.Close()
	listeners, err := prepareStage(control, spec)
	if err != nil {
		_ = child.Kill() // It may have gone already.
		_, _ = child.Wait()
		return 0, err
	}
	// Signals are caught first, so that serve can stop handling them without a gap.
	signals := w.catchSignals()
	serve(listeners)

	if spec.Files != nil && inForeground() {
		defer reclaimTerminal()
	}
	_, _ = control.Write([]byte{0}) // If the stage has died, its status tells.
	var command process = directChild{child}
	if spec.Files != nil {
		command = awaitConfined(child, control)
	}
	defer w.forwardTo(command.handle(), signals)()
	return w.wait(command, spec.BeforeStop)
}

func cannotStart(spec Spec, err error) error {
	if spec.Level == Unconfined {
		return fmt.Errorf("cannot start the command: %w", err)
	}
	if Nested() {
		return hint.Add(fmt.Errorf("cannot isolate the command: %w", err), NestedAdvice)
	}
	if spec.Files != nil {
		return hint.Add(fmt.Errorf("cannot isolate the command: %w", err), remedy())
	}
	return hint.Addf(fmt.Errorf("cannot isolate the command: %w", err),
		"%s; --no-isolate runs it unconfined", remedy())
}

// startStage leaves the stage's end of the control socket where it is, since
// moving it to descriptor 3 could replace one that the command is to inherit.
func startStage(env []string, attr *syscall.SysProcAttr) (*os.Process, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(pair[1])
	unix.CloseOnExec(pair[0])
	control := os.NewFile(uintptr(pair[0]), "control")
	child, err := os.StartProcess(self(), []string{stageName, strconv.Itoa(pair[1])},
		&os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: attr})
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		control.Close()
		return nil, nil, fmt.Errorf("making its process: %w", pathErr.Err)
	}
	return child, control, err
}

// readFailure returns why a stage has sent no listeners.
func readFailure(control io.Reader, spec Spec) error {
	var failure stageFailure
	if gob.NewDecoder(control).Decode(&failure) != nil {
		return cannotStart(spec, errors.New("its process died during set-up"))
	}
	if failure.Hint != "" {
		return hint.Add(errors.New("cannot confine the command: "+failure.Cause), failure.Hint)
	}
	return cannotStart(spec, errors.New(failure.Cause))
}

// prepareStage sends the stage its Spec, and takes its listeners.
func prepareStage(control *os.File, spec Spec) (Listeners, error) {
	// If the stage has died, the read below says so.
	_ = gob.NewEncoder(control).Encode(spec)
	text, files, err := receiveFiles(control, 4096)
	switch {
	case err != nil:
		return Listeners{}, cannotStart(spec, err)
	case len(files) == 0:
		return Listeners{}, readFailure(io.MultiReader(strings.NewReader(text), control), spec)
	}

	var all []net.Listener
	for _, file := range files {
		ln, err := net.FileListener(file)
		file.Close()
		if err != nil {
			return Listeners{}, err
		}
		all = append(all, ln)
	}
	return Listeners{Proxy: all[0], HostPorts: all[1:]}, nil
}

// MaxHostPorts keeps the listeners within what one message can carry.
const MaxHostPorts = 100

// receiveFiles reads one message of at most size bytes, with the descriptors that came with it.
func receiveFiles(control *os.File, size int) (string, []*os.File, error) {
	const descriptorBytes = 4
	text := make([]byte, size)
	rights := make([]byte, unix.CmsgSpace(descriptorBytes*(1+2*MaxHostPorts)))
	var n, rightsLen int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		n, rightsLen, _, _, err = unix.Recvmsg(int(control.Fd()), text, rights, 0)
	}
	if err != nil {
		return "", nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsLen])
	if err != nil || len(messages) == 0 {
		return string(text[:n]), nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "from the stage"))
	}
	return string(text[:n]), files, err
}
