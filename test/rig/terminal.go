package rig

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

const pollInterval = 200 * time.Millisecond

// A Terminal is a window of tmux, which turns what a program draws into plain text.
type Terminal struct {
	tmux   string
	socket string
}

// NewTerminal runs a bash script in a window, which stays after the script has ended. Its
// own files go into dir. as completes the command that starts tmux, with the folder, the
// variables and the user that the script is to have.
func NewTerminal(t *testing.T, dir, script string, as func(Cmd) Cmd) Terminal {
	t.Helper()
	term := Terminal{tmux: Need(t, "tmux"), socket: dir + "/tmux.socket"}
	script = Put(t, dir+"/window.sh", script)
	settings := Put(t, dir+"/tmux.conf", "set -g remain-on-exit on\n")
	server := as(Cmd{
		Path: term.tmux,
		Args: []string{"-D", "-S", term.socket, "-f", settings},
		Env:  []string{"SHELL=/bin/sh", "LANG=C.UTF-8"},
	})
	Start(t, server)
	Eventually(t, "tmux's socket", func() bool {
		return term.client("show-options", "-s").Run() == nil
	})
	// A window gets its PATH from the client, which is the test, and the rest from the server.
	term.command(t, "new-session", "-d", "-x", "200", "-y", "100", "-c", server.Dir, "bash "+script)
	return term
}

func (term Terminal) client(args ...string) *exec.Cmd {
	// -N keeps the client from starting a server of its own.
	cmd := exec.Command(term.tmux, append([]string{"-N", "-S", term.socket}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	return cmd
}

func (term Terminal) command(t *testing.T, args ...string) string {
	t.Helper()
	output, err := term.client(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// Await returns the screen, with what has scrolled off it, once that has text.
func (term Terminal) Await(t *testing.T, text string) string {
	t.Helper()
	return term.AwaitAfter(t, "", text)
}

// AwaitAfter is [Terminal.Await] for text that must come after the first place that has earlier.
func (term Terminal) AwaitAfter(t *testing.T, earlier, text string) string {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		screen := term.command(t, "capture-pane", "-p", "-J", "-S", "-")
		if _, rest, _ := strings.Cut(screen, earlier); strings.Contains(rest, text) {
			return screen
		}
		if time.Now().After(deadline) {
			t.Fatalf("the screen does not show %q:\n%s", text, strings.TrimSpace(screen))
		}
		time.Sleep(pollInterval)
	}
}

// Press sends keys by their names in tmux, or else as text.
func (term Terminal) Press(t *testing.T, keys ...string) {
	t.Helper()
	term.command(t, append([]string{"send-keys"}, keys...)...)
}

// Enter types a line, and sends it once it shows. Keys that come together count as pasted.
func (term Terminal) Enter(t *testing.T, line string) {
	t.Helper()
	term.Press(t, line)
	term.Await(t, line)
	time.Sleep(pollInterval) // No event tells when a program stops taking keys for a paste.
	term.Press(t, "Enter")
}

// Quit enters the line that ends a program, and returns the screen once that has text. Enter is
// pressed again meanwhile, since a menu of completions may take it.
func (term Terminal) Quit(t *testing.T, line, text string) string {
	t.Helper()
	term.Enter(t, line)
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); term.Press(t, "Enter") {
		for range 10 {
			if strings.Contains(term.command(t, "capture-pane", "-p", "-J", "-S", "-"), text) {
				return term.Await(t, text)
			}
			time.Sleep(pollInterval)
		}
	}
	return term.Await(t, text)
}

// Answer waits for a question, and takes one of its choices. A menu ignores keys for a
// moment after it appears, so each is pressed until it has an effect.
func (term Terminal) Answer(t *testing.T, question, choice string) {
	t.Helper()
	term.Await(t, question)
	isChosen := regexp.MustCompile(`❯\W*` + choice)
	Eventually(t, "an answer to "+question, func() bool {
		screen := term.command(t, "capture-pane", "-p")
		switch {
		case !strings.Contains(screen, question):
			return true
		case isChosen.MatchString(screen):
			term.Press(t, "Enter")
		default:
			term.Press(t, "Down")
		}
		term.awaitChange(t, screen)
		return false
	})
}

// awaitChange gives the program a few seconds to draw something other than screen.
func (term Terminal) awaitChange(t *testing.T, screen string) {
	t.Helper()
	for range 15 {
		time.Sleep(pollInterval)
		if term.command(t, "capture-pane", "-p") != screen {
			return
		}
	}
}
