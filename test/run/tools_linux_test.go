package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func wantToolOutput(t *testing.T, got rig.Result, text string) {
	t.Helper()
	if got.Code != 0 || !strings.Contains(got.Stdout, text) {
		t.Fatalf("want status 0 and %q, got %+v", text, got)
	}
}

func TestConfinedTmuxRunsASession(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.need("tmux")
	const script = `tmux new-session -d sh
		tmux send-keys 'echo answer $((6*7)); tmux wait-for -S typed' Enter
		tmux wait-for typed
		until tmux capture-pane -p | grep 'answer 42'; do sleep 0.1; done`
	wantToolOutput(t, s.run("--", "sh", "-ec", script), "answer 42")
}

func TestConfinedTmuxAttachesToTheTerminal(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.need("tmux")
	s.env = append(s.env, "TERM=xterm")
	term := newTerminal(t, s)
	const session = `echo a$((6*7)); read word; echo got-$word; read word`
	term.press("$RUN tmux new-session '"+session+"'\n", "a42")
	term.press("line\r", "got-line")
	term.press("\r", prompt)
	term.press("echo status $?\n", "status 0")
}

func TestConfinedForkserverPoolWorks(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.write("pool.py", `import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(sum(pool.map(abs, range(-100, 0))))
`, 0o600)
	prints(t, s.run("--", s.need("python3"), "pool.py"), "5050\n")
}
