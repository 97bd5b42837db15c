package confine

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// lacking returns the lines of a script after which run starts on a kernel that seems to
// lack something. testdata/kernel.py has the names.
func (s shell) lacking(what string) string {
	return s.withFile("kernel.py") + `run() { python3 kernel.py ` + what +
		` "$FETCHGATE" $RUN --policy policy.yml "$@"; }` + "\n"
}

// signalGroups prints "inside" and "ended" if signals reach just the right processes.
// cat waits for the sleep, which only a signal to timeout's group can end.
const signalGroups = `
	trap 'echo outside' USR1
	run -- sh -c '
		trap "echo inside" USR1
		kill -USR1 0
		timeout 0.3 sh -c "{ sleep 5; echo outlived; } & wait" | cat
		echo ended'`

func TestGroupSignalsWorkWithoutLandlock(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		assert.Equal(s.t, "result", s.script(s.lacking("landlock")+signalGroups), rig.Result{Stdout: "inside\nended\n"})
	})
}

func TestGroupSignalsWorkWithoutTheListener(t *testing.T) {
	t.Parallel()
	const scopesSignals = 6
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < scopesSignals {
		t.Skip("this needs Linux 6.12 or later, with Landlock on")
	}
	asEachUser(t, func(s shell) {
		result := s.script(s.lacking("listener") + signalGroups)
		assert.Equal(s.t, "output", result.Stdout, "inside\nended\n")
		assert.Contains(s.t, "warning", result.Stderr, "so the command cannot use Unix sockets\n")
	})
}

func TestWithoutMountsOnlyTheNetworkCanBeIsolated(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.wantRefusal(s.lacking("mounts")+"run", "cannot confine the command", "--confine=false")
		s.want(s.lacking("mounts")+"run --confine=false -- echo started", "started\n")
	})
}

func TestRunSaysWhatAKernelCannotDo(t *testing.T) {
	t.Parallel()
	for lack, cause := range map[string]string{
		"landlock,listener": "another program holds the seccomp listener",
		"landlock,killable": "Linux 5.19",
	} {
		t.Run(lack, func(t *testing.T) {
			t.Parallel()
			asEachUser(t, func(s shell) {
				result := s.script(s.lacking(lack) + `
					trap 'echo outside' USR1
					run -- sh -c 'kill -USR1 0 || echo refused'`)
				assert.Equal(s.t, "output", result.Stdout, "refused\n")
				assert.Contains(s.t, "warning", result.Stderr, cause, "Unix sockets", "timeout and kill 0", "hint: ")
			})
		})
	}
}
