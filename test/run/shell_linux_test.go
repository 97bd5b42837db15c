package run

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/assert"
)

const innerShell = `$RUN env PS1='inner''> ' bash --norc --noediting -i`

func TestInteractiveShellControlsItsJobs(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *workspace) {
		term := newTerminal(t, s)
		term.press(innerShell+"\n", "inner> ")
		term.press("sh -c 'echo $((6*7)); exec cat'\n", "42\r\n")
		assert.Contains(t, "screen", term.press("\x1a", "inner> "), "Stopped")
		term.press("fg\n", "exec cat'\r\n")
		term.press("line\n", "line\r\nline\r\n")
		term.press("\x03", "inner> ")
		term.press("echo status $?\n", "status 130")
		term.press("exit 7\n", prompt)
		term.press("echo status $?\n", "status 7")
	})
}

// A script has no job control, so it relies on getting the terminal back.
func TestScriptReadsTheTerminalAfterAnInteractiveShell(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *workspace) {
		s.write("script", innerShell+"\necho status $?\nread word\necho got $word\n", 0o600)
		term := newTerminal(t, s)
		term.press("bash script\n", "inner> ")
		term.press("exit 7\n", "status 7")
		assert.Contains(t, "screen", term.press("line\n", prompt), "got line")
	})
}

func TestRunMovedToTheBackgroundLeavesTheTerminalAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *workspace) {
		// The two fields are the script's process group and the terminal's.
		s.write("script", `$RUN sh -c 'echo pids $$ $PPID; exec sleep 100'
			set -- $(cut -d' ' -f5,8 /proc/$$/stat)
			echo took $(($1 == $2)).`, 0o600)
		term := newTerminal(t, s)
		command, wrapper := term.start("bash script")
		term.press("\x1a", prompt)
		awaitState(t, "T", command, wrapper)
		term.press("bg\n", "bash script &")
		assert.Must(t, unix.Kill(command, unix.SIGKILL))
		term.expect("took ")
		assert.Equal(t, "whether it took the terminal", term.expect("."), "0")
	})
}
