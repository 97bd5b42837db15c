// Package sandbox runs a command whose only network is a listener that the caller holds,
// and can confine its files and processes too. Start at [Start] and [Sandbox.Run], and then
// read stage.go.
//
// Three processes of this program take part:
//
//   - The wrapper is the caller, which stays outside. It passes signals on to the command, and
//     stops when the command does (sandbox.go, process*.go, signals.go, terminal_linux.go).
//   - The stage starts in the new namespaces, sets them up and passes the listeners out. It
//     then becomes the command (stage.go, isolate_linux.go, direct*.go, seccomp_linux.go, execute.go).
//   - The witness only reports the signals that it gets, so that the wrapper does not pass on
//     one that the whole process group has had (witness.go).
//
// If files are confined, the stage stays, as the command's parent and the first process of
// its namespace (confine_linux.go). It then also makes the mounts (mount*.go), bounds the
// private folders and processes (bounds_linux.go), checks the descriptors that the command
// inherits (inherited_linux.go, outputs_linux.go), and is the supervisor that answers the
// system calls which the seccomp filter hands over (supervisor*.go).
//
// For published ports, a socket maker stays in the command's network. It is part of a stage
// that stays, and otherwise a fourth process (publish*.go).
package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// The names under which the program starts itself. The witness's must not
// match "pkill fetchgate", or that would look like a signal to the whole group.
const (
	stageName   = "fetchgate-stage"
	witnessName = "signal-witness"
	makerName   = "fetchgate-publish"
)

// A Spec describes a command and its sandbox.
type Spec struct {
	Argv []string // the command and its arguments
	// NoIsolate leaves the command the machine's network. It excludes Files, HostPorts and Publish.
	NoIsolate bool
	// UnixSockets lets an isolated command use any Unix socket.
	UnixSockets bool
	// Files confines the command's files and processes. Nil leaves them alone.
	Files *mounts.Plan
	// HostPorts are ports on the command's loopback whose listeners the caller gets.
	HostPorts []uint16
	// Publish are ports of the machine's loopback whose listeners the caller gets. None may be
	// among HostPorts, or below [FirstPublishable].
	Publish []uint16
	// Nested says that the caller is itself a sandbox's command. It changes only a hint.
	Nested bool
}

// NestedAdvice says what is wrong when [Spec.Nested] is true, and what to do.
const NestedAdvice = "this is inside another fetchgate run, which lets only its own hosts pass: " +
	"run the command directly, and allow its hosts in the outer policy"

// A Sandbox has been set up, and waits to run its command.
type Sandbox struct {
	// The listeners are on the command's loopback.
	Proxy     net.Listener
	HostPorts []net.Listener // for each port one on 127.0.0.1, and one on ::1 if there is IPv6
	// Direct is nil if the command has the machine's network, or no route at all.
	Direct *Direct

	Published []net.Listener // on the machine's loopback; see [Sandbox.DialPublished]

	maker   *net.UnixConn // the channel to the socket maker, if a port is published
	spec    Spec
	stage   *os.Process
	control *os.File     // the socket to the stage
	orders  *gob.Encoder // writes to control: first the Spec, and then the command's environment
	witness *witness
}

// Reenter must come first in main. In a stage, a witness or a socket maker it does not return.
func Reenter() {
	switch {
	case os.Args[0] == stageName && len(os.Args) == 2:
		os.Exit(stage(os.Args[1]))
	case os.Args[0] == witnessName:
		watch()
		os.Exit(0)
	case os.Args[0] == makerName:
		makeSockets(os.Stdin)
		os.Exit(0)
	}
}

// Start sets up a sandbox, and from then on catches signals for its command. The same
// goroutine must go on to call [Sandbox.Run]. stageEnv is the stage's own environment,
// which the command may be able to read.
func Start(spec Spec, stageEnv []string) (*Sandbox, error) {
	attr, err := namespaces(spec)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{spec: spec}
	if s.witness, err = startWitness(); err != nil {
		return nil, err
	}
	// The kernel kills the stage when the thread that started it ends.
	runtime.LockOSThread()
	if s.stage, s.control, err = startStage(stageEnv, attr); err != nil {
		s.close()
		return nil, cannotStart(spec, err)
	}
	s.orders = gob.NewEncoder(s.control)
	_ = s.orders.Encode(spec) // If the stage has died, the next read says so.
	if err = s.receiveListeners(); err == nil {
		err = s.publish()
	}
	if err != nil {
		_ = s.stage.Kill() // It may have gone already.
		_, _ = s.stage.Wait()
		s.close()
		return nil, err
	}
	s.witness.catchSignals()
	return s, nil
}

// Run runs the command with exactly env, and returns its status as a shell would. Each time
// that this process stops along with the command, it first calls beforeStop, and calls the
// result once it goes on.
func (s *Sandbox) Run(env []string, beforeStop func() (afterwards func())) (status int, err error) {
	defer s.close()
	isConfined := s.spec.Files != nil
	if isConfined && inForeground() {
		defer reclaimTerminal()
	}
	_ = s.orders.Encode(env) // If the stage has died, its status tells.
	command := s.stage
	nextStatus := s.nextOwnStatus
	if isConfined {
		command = s.awaitConfined()
		nextStatus = s.nextConfinedStatus
	}
	// The other signals stay caught, so that a second Ctrl-C cannot lose the last records.
	// A caught SIGTTOU would make a write from the background spin.
	defer signal.Ignore(stopping...)
	ended := make(chan struct{})
	defer close(ended)
	go s.witness.forward(command, ended)
	for {
		state, err := nextStatus()
		switch {
		case err != nil:
			return 0, err
		case state.Exited():
			return state.ExitStatus(), nil
		case state.Signaled():
			interrupted.Store(state.Signal() == syscall.SIGINT)
			return 128 + int(state.Signal()), nil
		}
		// The wrapper is the process that a shell watches, so it must stop too.
		afterwards := beforeStop()
		s.witness.stopWith(command.Pid, state.StopSignal())
		afterwards()
	}
}

func (s *Sandbox) close() {
	s.control.Close() // It is nil if the stage could not start, and Close allows that.
	if s.maker != nil {
		s.maker.Close()
	}
	s.witness.stop()
	runtime.UnlockOSThread()
}

func cannotStart(spec Spec, cause error) error {
	if spec.NoIsolate {
		return fmt.Errorf("cannot start the command: %w", cause)
	}
	err := fmt.Errorf("cannot isolate the command: %w", cause)
	if spec.Nested {
		return hint.Add(err, NestedAdvice)
	}
	return hint.Addf(err, "%s; --no-isolate runs it unconfined, with all your files and a full network", remedy())
}

// withoutConfinement ends the advice for a machine that can isolate the network, but not files.
const withoutConfinement = "--confine=false isolates only the network, and leaves the command all your files"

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
func (s *Sandbox) readFailure() error {
	var failure stageFailure
	if gob.NewDecoder(s.control).Decode(&failure) != nil {
		return cannotStart(s.spec, errors.New("its process died during set-up"))
	}
	if failure.Hint != "" {
		return hint.Add(errors.New("cannot confine the command: "+failure.Cause), failure.Hint)
	}
	return cannotStart(s.spec, errors.New(failure.Cause))
}

// receiveListeners waits for the stage to finish its set-up.
func (s *Sandbox) receiveListeners() error {
	files, err := receiveFiles(s.control)
	switch {
	case err != nil:
		return cannotStart(s.spec, err)
	case len(files) == 0:
		return s.readFailure()
	}

	var all []net.Listener
	for _, file := range files {
		ln, err := net.FileListener(file)
		file.Close()
		if err != nil {
			return err
		}
		all = append(all, ln)
	}
	s.Proxy = all[0]
	s.HostPorts = all[1:]
	return s.receiveDirect()
}

// MaxHostPorts keeps the listeners within what one message can carry.
const MaxHostPorts = 100

// receiveFiles reads one byte, and returns the descriptors that came with it.
func receiveFiles(control *os.File) ([]*os.File, error) {
	const descriptorBytes = 4
	rights := make([]byte, unix.CmsgSpace(descriptorBytes*(1+2*MaxHostPorts)))
	var rightsLen int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		_, rightsLen, _, _, err = unix.Recvmsg(int(control.Fd()), make([]byte, 1), rights, 0)
	}
	if err != nil {
		return nil, err
	}
	return filesIn(rights[:rightsLen])
}

// filesIn returns the descriptors in a control message.
func filesIn(rights []byte) ([]*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "from the stage"))
	}
	return files, err
}
