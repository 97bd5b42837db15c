//go:build linux

package agent

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

const pollInterval = 200 * time.Millisecond

// A terminal is a window of tmux, which turns what a program draws into plain text.
type terminal struct {
	tmux   string
	socket string
}

// newTerminal runs a script as the account's user. The window stays after it has ended.
func newTerminal(t *testing.T, s *exampleAccount, script string) terminal {
	t.Helper()
	term := terminal{tmux: rig.Need(t, "tmux"), socket: s.dir + "/tmux.socket"}
	// A window gets its PATH from the client, and the rest from the server.
	script = rig.Put(t, s.dir+"/window.sh", "PATH='"+s.path()+"'\n"+script)
	settings := rig.Put(t, s.dir+"/tmux.conf", "set -g remain-on-exit on\n")
	rig.Start(t, unprivileged(t, s.dir, rig.Cmd{
		Path: term.tmux,
		Args: []string{"-D", "-S", term.socket, "-f", settings},
		Dir:  s.work,
		Env: slices.Concat(s.env, []string{
			"HOME=" + s.home, "SHELL=/bin/sh", "LANG=C.UTF-8",
		}),
	}))
	rig.Eventually(t, "tmux's socket", func() bool {
		return term.client("show-options", "-s").Run() == nil
	})
	term.command(t, "new-session", "-d", "-x", "200", "-y", "100", "-c", s.work, "bash "+script)
	return term
}

func (term terminal) client(args ...string) *exec.Cmd {
	// -N keeps the client from starting a server of its own.
	cmd := exec.Command(term.tmux, append([]string{"-N", "-S", term.socket}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	return cmd
}

func (term terminal) command(t *testing.T, args ...string) string {
	t.Helper()
	output, err := term.client(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// await returns the screen, with what has scrolled off it, once that has text.
func (term terminal) await(t *testing.T, text string) string {
	t.Helper()
	deadline := time.Now().Add(rig.Patience)
	for {
		screen := term.command(t, "capture-pane", "-p", "-J", "-S", "-")
		if strings.Contains(screen, text) {
			return screen
		}
		if time.Now().After(deadline) {
			t.Fatalf("the screen does not show %q:\n%s", text, strings.TrimSpace(screen))
		}
		time.Sleep(pollInterval)
	}
}

// press sends keys by their names in tmux, or else as text.
func (term terminal) press(t *testing.T, keys ...string) {
	t.Helper()
	term.command(t, append([]string{"send-keys"}, keys...)...)
}

// enter types a line, and sends it once it shows. Keys that come together count as pasted.
func (term terminal) enter(t *testing.T, line string) {
	t.Helper()
	term.press(t, line)
	term.await(t, line)
	term.press(t, "Enter")
}

// answer waits for a question, and takes one of its choices. A menu ignores keys for a
// moment after it appears, so each is pressed until it has an effect.
func (term terminal) answer(t *testing.T, question, choice string) {
	t.Helper()
	term.await(t, question)
	isChosen := regexp.MustCompile(`❯\W*` + choice)
	rig.Eventually(t, "an answer to "+question, func() bool {
		screen := term.command(t, "capture-pane", "-p")
		switch {
		case !strings.Contains(screen, question):
			return true
		case isChosen.MatchString(screen):
			term.press(t, "Enter")
		default:
			term.press(t, "Down")
		}
		term.awaitChange(t, screen)
		return false
	})
}

// awaitChange gives the program a few seconds to draw something other than screen.
func (term terminal) awaitChange(t *testing.T, screen string) {
	t.Helper()
	for range 15 {
		time.Sleep(pollInterval)
		if term.command(t, "capture-pane", "-p") != screen {
			return
		}
	}
}
