package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// confine makes the stage the first process of a namespace whose files are as spec
// says. The stage keeps its capabilities. The command is forked from a thread that
// has given them up, and cannot look into a process that is not dumpable.
func confine(spec Spec) (starter, error) {
	// Otherwise /proc/1/exe would lead to this program's file, on a writable mount.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	reserveThreads(len(spec.Files.Pipes))
	bounds, err := findBounds(spec.Files.CgroupMemory)
	if err != nil {
		return nil, fmt.Errorf("reading the machine's limits: %w", err)
	}
	files, err := mountAll(spec.Files, bounds)
	if err != nil && hint.Of(err) == "" {
		err = hint.Add(err, "if a container's seccomp or AppArmor profile forbids mounts, allow them; "+withoutConfinement)
	}
	if err != nil {
		return nil, err
	}
	if err := bounds.limitTasks(); err != nil {
		return nil, fmt.Errorf("limiting processes: %w", err)
	}
	// The stage must outlive the signals that reach its process group.
	CatchEndingSignals(make(chan os.Signal, 1))

	l := &launcher{
		spec:    spec,
		files:   files,
		ready:   make(chan error),
		env:     make(chan []string),
		done:    make(chan int),
		wrapper: make(chan *os.File, 1),
	}
	go l.forkThread()
	if err := <-l.ready; err != nil {
		return nil, err
	}
	if l.notifications >= 0 {
		return l.start, supervise(l.notifications, l.wrapper)
	}
	return l.start, nil
}

// A launcher owns the thread from which the command is forked.
type launcher struct {
	spec  Spec
	files *view
	ready chan error // gets the result of restricting the thread
	env   chan []string
	done  chan int // gets 0, or the status for a command that cannot be run

	wrapper chan *os.File // gets the control socket, once the wrapper reads reports from it

	notifications int // the descriptor of the filter's notifications, or -1
	pid           int
	pidfd         int
}

// forkThread gives up its thread's rights, waits for the environment, and forks the command.
func (l *launcher) forkThread() {
	// The thread is never unlocked, so it ends with this goroutine.
	runtime.LockOSThread()
	var err error
	l.notifications, err = restrictConfinedThread(l.spec)
	l.ready <- err
	if err == nil {
		l.done <- execute(l.spec.Argv, <-l.env, l.forkExec)
	}
}

func (l *launcher) forkExec(path string, argv, env []string) (err error) {
	l.pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{PidFD: &l.pidfd},
	})
	return err
}

// start is a [starter]. While the command runs, the stage watches the pins and copies the
// outputs. The wrapper could not, since the command can have it stopped.
func (l *launcher) start(control *os.File, env []string) int {
	pins := l.files.pins
	if err := pins.start(); err != nil {
		say("%w", err)
		return OwnFailure
	}
	outputs, err := pipeOutputs()
	if err != nil {
		say("making a pipe for the command's output: %w", err)
		return OwnFailure
	}
	usage := &boundsWatch{bounds: l.files.bounds, store: l.files.store.root}
	usage.start()
	status := l.runCommand(control, env)
	usage.sample()
	killNamespace()
	// Nothing is printed until every output is finished, since standard error may be one of them.
	var errs []error
	for _, o := range outputs {
		errs = append(errs, o.finish())
	}
	usage.report()
	for _, err := range append(errs, pins.check()) {
		if err != nil {
			say("%w", err)
			status = OwnFailure
		}
	}
	return status
}

// runCommand runs the command, and reports each of its stops and its end to the wrapper.
func (l *launcher) runCommand(control *os.File, env []string) int {
	l.env <- env
	if status := <-l.done; status != 0 {
		return status
	}
	if err := unix.Sendmsg(int(control.Fd()), []byte{0}, unix.UnixRights(l.pidfd), nil, 0); err != nil {
		return OwnFailure
	}
	l.wrapper <- control
	for {
		// As the first process, the stage also reaps whatever the command leaves behind.
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) || err == nil && pid != l.pid {
			continue
		}
		if err == nil {
			err = binary.Write(control, binary.NativeEndian, status)
		}
		if err != nil {
			return OwnFailure
		}
		if !status.Stopped() {
			return 0
		}
	}
}

// restrictConfinedThread is restrictThread with a filter that asks the stage about
// some calls. It returns the descriptor for that, or -1 on a kernel that lacks the means.
func restrictConfinedThread(spec Spec) (notifications int, err error) {
	// The session's keyring may hold credentials. A kernel without keyrings has none.
	_, _, _ = unix.Syscall(unix.SYS_KEYCTL, unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0)
	if err := dropCapabilities(); err != nil {
		return -1, fmt.Errorf("dropping capabilities: %w", err)
	}
	rules := filterRules{
		allUnixSockets: spec.UnixSockets,
		confined:       true,
		supervised:     true,
		signalsScoped:  scopeSignals(),
		noCgroups:      !spec.Files.CgroupNamespaces,
	}
	notifications, refusal := installFilter(rules)
	if refusal == nil {
		return notifications, nil
	}
	rules.supervised = false
	if _, err := installFilter(rules); err != nil {
		return -1, fmt.Errorf("installing the seccomp filter: %w", err)
	}
	warnOfNoSupervision(rules, refusal)
	return -1, nil
}

// warnOfNoSupervision names what will fail, since programs such as timeout do not.
func warnOfNoSupervision(rules filterRules, refusal error) {
	var lost []string
	if !rules.allUnixSockets {
		lost = append(lost, "use Unix sockets")
	}
	if !rules.signalsScoped {
		lost = append(lost, "signal its process group, as timeout and kill 0 do")
	}
	if len(lost) == 0 {
		return
	}
	cause := fmt.Sprintf("this kernel has no seccomp listener for fetchgate (%v)", refusal)
	advice := "use Linux 5.19 or later"
	if errors.Is(refusal, unix.EBUSY) {
		cause = "another program holds the seccomp listener, as on WSL2"
		advice = "start fetchgate outside that program"
	}
	err := fmt.Errorf("%s, so the command cannot %s", cause, strings.Join(lost, " or "))
	say("warning: %w", hint.Addf(err, "if it needs to, %s", advice))
}

// killNamespace kills every other process in the namespace whose first process this is.
func killNamespace() {
	if os.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // There may be none.
	}
}

// scopeSignals keeps the signals of this thread and its children among themselves. It
// reports false before Linux 6.12, or if Landlock is off. The domain handles no right
// to files, since any such right forbids the mounts that bubblewrap needs.
func scopeSignals() bool {
	scope := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	ruleset, _, errno := unix.Syscall(
		unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&scope)), unsafe.Sizeof(scope), 0)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(ruleset))
	_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	return errno == 0
}
