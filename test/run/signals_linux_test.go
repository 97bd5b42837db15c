package run

import (
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"
)

func TestSignalsArriveOnce(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		sign int
		args []string
	}{
		"to the wrapper":                     {1, nil},
		"to the group":                       {-1, nil},
		"to the group that the command left": {-1, []string{"leave"}},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, s *workspace) {
				j := startJob(t, s, append([]string{s.probe, "signals"}, tt.args...)...)
				for _, sig := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
					unix.SIGALRM, unix.SIGABRT, unix.SIGWINCH, unix.SIGXCPU} {
					j.kill(tt.sign*j.wrapper, sig)
					j.wantOnce(sig)
				}
			})
		})
	}
}

func TestSignalArrivesOnceWhenTheWitnessIsSlow(t *testing.T) {
	inBothModes(t, testSignalArrivesOnceWhenTheWitnessIsSlow)
}

func testSignalArrivesOnceWhenTheWitnessIsSlow(t *testing.T, s *workspace) {
	j := startJob(t, s, s.probe, "signals")
	witness := j.witness()
	j.kill(witness, unix.SIGSTOP)
	awaitState(t, "T", witness)
	j.kill(-j.wrapper, unix.SIGINT)
	time.Sleep(300 * time.Millisecond) // the delay is the input
	j.kill(witness, unix.SIGCONT)
	j.wantOnce(unix.SIGINT)
}

func TestNohup(t *testing.T) {
	inBothModes(t, testNohup)
}

func testNohup(t *testing.T, s *workspace) {
	prints(t, s.script(`trap '' HUP; exec "$@"`, s.wrap("--", "sh", "-c", `kill -HUP 0; echo alive`)...), "alive\n")
}

// A script starts its background jobs with SIGINT ignored.
func TestIgnoredSignalReachesACommandThatCatchesIt(t *testing.T) {
	inBothModes(t, testIgnoredSignalReachesACommandThatCatchesIt)
}

func testIgnoredSignalReachesACommandThatCatchesIt(t *testing.T, s *workspace) {
	j := jobOf(t, s, s.cmd(append([]string{"/bin/sh", "-c", `trap '' INT; exec "$@"`, "sh"}, s.wrap("--", s.probe, "signals")...)...))
	j.kill(j.wrapper, unix.SIGINT)
	j.wantOnce(unix.SIGINT)
}

func TestStopAndContinue(t *testing.T) {
	inBothModes(t, testStopAndContinue)
}

func testStopAndContinue(t *testing.T, s *workspace) {
	j := startJob(t, s, s.probe, "signals")
	for _, pid := range []int{j.wrapper, j.command, -j.wrapper} {
		j.kill(pid, unix.SIGTSTP)
		awaitState(t, "T", j.command, j.wrapper)
		j.kill(pid, unix.SIGCONT)
		awaitState(t, "RS", j.command, j.wrapper)
		j.kill(j.wrapper, unix.SIGUSR1)
		j.wantOnce(unix.SIGUSR1)
	}
	j.kill(j.wrapper, unix.SIGSTOP)
	awaitState(t, "T", j.wrapper)
	j.kill(j.command, unix.SIGKILL)
	j.kill(j.wrapper, unix.SIGCONT)
	assert.Equal(t, "exit status", j.Wait(t).Code, 137)
}

func TestContinueCancelsAStopOnItsWay(t *testing.T) {
	inBothModes(t, testContinueCancelsAStopOnItsWay)
}

func testContinueCancelsAStopOnItsWay(t *testing.T, s *workspace) {
	j := startJob(t, s, s.probe, "signals")
	j.kill(j.wrapper, unix.SIGTSTP)
	time.Sleep(30 * time.Millisecond) // the delay is the input
	j.kill(j.wrapper, unix.SIGCONT)
	j.kill(j.wrapper, unix.SIGUSR1)
	j.wantOnce(unix.SIGUSR1)
	awaitState(t, "RS", j.command, j.wrapper)
}
