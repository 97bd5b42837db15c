package rig

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A Cmd is a program to run. Of the test's environment it inherits only PATH.
type Cmd struct {
	Path   string
	Args   []string
	Env    []string
	Dir    string // default: an empty folder, which is also HOME
	Stdin  string
	Stdout io.Writer // default: kept for [Process.Stdout]
}

// Argv returns the program and its arguments.
func (c Cmd) Argv() []string { return append([]string{c.Path}, c.Args...) }

// Line returns the program and its arguments, quoted for a shell.
func (c Cmd) Line() string {
	words := c.Argv()
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// Under returns a command in which another program, such as env or unshare, starts c.
func (c Cmd) Under(program string, args ...string) Cmd {
	c.Args = slices.Concat(args, c.Argv())
	c.Path = program
	return c
}

// A Result is what a finished program left. Code is -1 if a signal killed it.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// A Process is a running program.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Start starts a program. A race report or a panic on its standard error fails the test.
func Start(t testing.TB, c Cmd) *Process {
	t.Helper()
	home := t.TempDir()
	p := &Process{cmd: exec.Command(c.Path, c.Args...), done: make(chan struct{})}
	p.cmd.Env = append(baseEnv(home), c.Env...)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = home, strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	p.cmd.WaitDelay = Patience
	if c.Dir != "" {
		p.cmd.Dir = c.Dir
	}
	if c.Stdout != nil {
		p.cmd.Stdout = c.Stdout
	}
	assert.Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait reports the status
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.done
		for _, mark := range []string{"WARNING: DATA RACE", "panic:", "panic serving", "fatal error:"} {
			if strings.Contains(p.Stderr(), mark) {
				t.Errorf("%s reported %q", c.Path, mark)
			}
		}
		if t.Failed() {
			t.Logf("%s %q\nstdout: %.4000s\nstderr: %.8000s", c.Path, c.Args, p.Stdout(), p.Stderr())
		}
	})
	return p
}

// Run runs a program to its end.
func Run(t testing.TB, c Cmd) Result {
	t.Helper()
	return Start(t, c).Wait(t)
}

// Fetchgate runs fetchgate to its end.
func Fetchgate(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, Cmd{Path: Binary(t, "fetchgate"), Args: args})
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// AwaitStderr waits until the standard error has text at least n times.
func (p *Process) AwaitStderr(t testing.TB, text string, n int) {
	t.Helper()
	Eventually(t, "the message "+text, func() bool { return strings.Count(p.Stderr(), text) >= n })
}

// Signal sends a signal.
func (p *Process) Signal(t testing.TB, sig os.Signal) {
	t.Helper()
	assert.Must(t, p.cmd.Process.Signal(sig))
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the program to end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		t.Fatalf("%s did not exit", p.cmd.Path)
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.Stdout(), p.Stderr()}
}

// A buffer can be read while it is being written.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// baseEnv is the environment of every program that a test starts. A new HOME keeps the
// user's settings away from it, and the other variables the system's.
func baseEnv(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"GORACE=atexit_sleep_ms=0",
		"TZ=UTC",
		"GIT_CONFIG_NOSYSTEM=1",
		"npm_config_globalconfig=" + os.DevNull,
		"PIP_CONFIG_FILE=" + os.DevNull,
		"MAVEN_SKIP_RC=1",
	}
}
