package run

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A terminal is an interactive bash on a pty, in which $RUN is fetchgate run.
type terminal struct {
	t         *testing.T
	workspace *workspace
	pty       *os.File
	unread    string
}

const prompt = "ready> "

func newTerminal(t *testing.T, s *workspace) *terminal {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		rig.Unavailable(t, "no pty: "+err.Error())
	}
	term := &terminal{t: t, workspace: s, pty: os.NewFile(uintptr(fd), "pty")}
	assert.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	assert.Must(t, err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	assert.Must(t, err)
	defer tty.Close()

	argv := s.asUser(s.need("bash"), "--norc", "--noediting", "-ib")
	shell := exec.Command(argv[0], argv[1:]...)
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = s.dir, tty, tty, tty
	shell.Env = append(s.env, "PATH="+os.Getenv("PATH"), "PS1="+prompt, "GORACE=atexit_sleep_ms=0", "RUN="+strings.Join(s.wrap("--"), " "))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	assert.Must(t, shell.Start())
	t.Cleanup(func() {
		term.pty.Close() // the hang-up ends the shell and its jobs
		_ = shell.Wait()
	})
	term.expect(prompt)
	return term
}

// press types keys, and returns what the screen shows up to want.
func (term *terminal) press(keys, want string) string {
	term.t.Helper()
	_, err := term.pty.WriteString(keys)
	assert.Must(term.t, err)
	return term.expect(want)
}

func (term *terminal) expect(want string) (before string) {
	term.t.Helper()
	assert.Must(term.t, term.pty.SetReadDeadline(time.Now().Add(rig.Patience)))
	for chunk := make([]byte, 4096); !strings.Contains(term.unread, want); {
		n, err := term.pty.Read(chunk)
		if err != nil {
			term.t.Fatalf("waiting for %q after %q: %v", want, term.unread, err)
		}
		term.unread += string(chunk[:n])
	}
	before, term.unread, _ = strings.Cut(term.unread, want)
	return before
}

// start types a line whose command prints "pids $$ $PPID".
func (term *terminal) start(line string) (command, wrapper int) {
	term.t.Helper()
	term.press(line+"\n", "\npids ")
	_, err := fmt.Sscan(term.expect("\n"), &command, &wrapper)
	assert.Must(term.t, err)
	return term.workspace.outerPIDs(command, wrapper)
}

func TestCtrlC(t *testing.T) {
	inBothModes(t, testCtrlC)
}

func testCtrlC(t *testing.T, s *workspace) {
	s.need("curl")
	term := newTerminal(t, s)
	term.start(`$RUN sh -c 'curl -s https://unlisted.test/; echo pids $$ $PPID; exec cat'`)
	term.press("line\n", "line\r\nline\r\n") // the echo, then cat
	assert.Contains(t, "screen", term.press("\x03", prompt), "deny not_allowlisted unlisted.test")
	term.press("echo status $?\n", "status 130")
}

func TestCaughtCtrlCArrivesOnce(t *testing.T) {
	inBothModes(t, testCaughtCtrlCArrivesOnce)
}

func testCaughtCtrlCArrivesOnce(t *testing.T, s *workspace) {
	term := newTerminal(t, s)
	command, wrapper := term.start("$RUN " + s.probe + " signals")
	defer func() { assert.Must(t, unix.Kill(command, unix.SIGKILL)) }()
	term.press("\x03", "SIGINT\r\n")
	assert.Must(t, unix.Kill(wrapper, unix.SIGVTALRM))
	assert.Equal(t, "further signals", term.expect("SIGVTALRM"), "")
}

func TestCtrlZAndForeground(t *testing.T) {
	inBothModes(t, testCtrlZAndForeground)
}

func testCtrlZAndForeground(t *testing.T, s *workspace) {
	s.need("curl")
	term := newTerminal(t, s)
	command, wrapper := term.start(`$RUN sh -c 'echo pids $$ $PPID; test -t 0 -a -t 1 -a -t 2 && read url </dev/tty && exec curl -s $url'`)
	assert.Contains(t, "screen", term.press("\x1a", prompt), "Stopped")
	awaitState(t, "T", command, wrapper)
	term.press("echo status $?\n", "status 148")
	term.press("bg\n", "Stopped") // it reads the terminal
	term.press("fg\n", "curl -s $url'\r\n")
	awaitState(t, "RS", command, wrapper)
	term.press(s.URL("/")+"\n", strings.TrimSpace(rig.Greeting))
	term.press("echo status $?\n", "status 0")
}
