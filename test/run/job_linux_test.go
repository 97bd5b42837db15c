package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A job is fetchgate run with a command that has printed "pids $$ $PPID".
type job struct {
	*rig.Process
	t                *testing.T
	command, wrapper int
	seen             int // bytes of output
}

func startJob(t *testing.T, s *workspace, argv ...string) *job {
	t.Helper()
	return jobOf(t, s, s.cmd(s.wrap(append([]string{"--"}, argv...)...)...))
}

func jobOf(t *testing.T, s *workspace, c rig.Cmd) *job {
	t.Helper()
	j := &job{Process: rig.Start(t, c), t: t}
	rig.Eventually(t, "the command to start", func() bool { return strings.Contains(j.Stdout(), "\n") })
	_, err := fmt.Sscanf(j.Stdout(), "pids %d %d", &j.command, &j.wrapper)
	assert.Must(t, err)
	j.command, j.wrapper = s.outerPIDs(j.command, j.wrapper)
	j.seen = strings.Index(j.Stdout(), "\n") + 1
	t.Cleanup(func() {
		if !j.Exited() {
			_ = unix.Kill(-j.wrapper, unix.SIGKILL) // it may have just ended
		}
	})
	return j
}

func (j *job) kill(pid int, sig unix.Signal) { j.t.Helper(); assert.Must(j.t, unix.Kill(pid, sig)) }

func (j *job) await(sig unix.Signal) {
	j.t.Helper()
	rig.Eventually(j.t, unix.SignalName(sig), func() bool { return strings.Contains(j.Stdout()[j.seen:], unix.SignalName(sig)+"\n") })
}

// wantOnce relies on the wrapper passing signals on in order: a copy would come before the marker.
func (j *job) wantOnce(sig unix.Signal) {
	j.t.Helper()
	j.await(sig)
	j.kill(j.wrapper, unix.SIGVTALRM)
	j.await(unix.SIGVTALRM)
	got := j.Stdout()[j.seen:]
	assert.Equal(j.t, "signals", got, unix.SignalName(sig)+"\nSIGVTALRM\n")
	j.seen += len(got)
}

// witness returns the wrapper's child that reports signals.
func (j *job) witness() int {
	j.t.Helper()
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		name, _ := os.ReadFile(dir + "/cmdline") // The process may have ended.
		if string(name) == "signal-witness\x00" && stat(pid)[1] == strconv.Itoa(j.wrapper) {
			return pid
		}
	}
	j.t.Fatal("there is no witness")
	return 0
}

// stat returns a process's state and parent. One that is gone counts as a zombie.
func stat(pid int) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return []string{"Z", ""}
	}
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// awaitState waits until each process is in one of the states, as ps spells them.
func awaitState(t *testing.T, states string, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		rig.Eventually(t, fmt.Sprintf("process %d to be in state %s", pid, states), func() bool { return strings.Contains(states, stat(pid)[0]) })
	}
}
