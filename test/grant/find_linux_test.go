package grant

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestSeveralRunsAreListed(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	first := m.startIn(m.folder("x\x1b[2J\n  3) y"), "--allow", "a.test")
	second := m.start("--allow", "a.test")
	// The order is that of the process ids, which may wrap round.
	number := regexp.MustCompile(`(\d)\) process .*` + regexp.QuoteMeta(second.dir)).FindStringSubmatch(m.allow("", "b.test").Stderr)
	if number == nil {
		t.Fatal("the second run is not listed")
	}
	for _, answer := range []string{"", "0\n", "3\n", "yes\n"} {
		got := m.allow(answer, "b.test")
		wantFailure(t, got, 1, "\n  1) process ", `x\x1b[2J\n  3) y'`, "\n  2) process ", second.dir, "nothing has changed")
		assert.Lacks(t, "list", got.Stderr, "\x1b", "\n  3)")
	}
	assert.Contains(t, "result", m.allow(number[1], "b.test").Stdout, "Allowed", second.dir)
	assert.Equal(t, "the chosen run reaches it", second.reaches("b.test"), true)
	assert.Equal(t, "the other run reaches it", first.reaches("b.test"), false)

	// A command that stops its run must not turn its grant towards the other.
	second.begin("kill -STOP $$")
	rig.Eventually(t, "the stop", func() bool { return strings.Contains(m.allow("", "c.test").Stderr, "the run is stopped") })
	wantFailure(t, m.allow(number[1], "c.test"), 1, "continue it")
	assert.Equal(t, "the other run's grants", first.granted(), "")

	second.Signal(t, syscall.SIGKILL)
	rig.Eventually(t, "the killed run's socket to go", func() bool { return len(m.sockets()) == 1 })
	m.grant("c.test")
	assert.Equal(t, "the run that is left reaches it", first.reaches("c.test"), true)
}

func TestRunIsFoundFromAnyTerminal(t *testing.T) {
	rig.Slow(t)
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	m.home = m.folder(strings.Repeat(strings.Repeat("long", 50)+"/", 3))
	link := m.folder("links") + "/home"
	assert.Must(t, os.Symlink(m.home, link))
	assert.Must(t, os.Chmod(m.home, 0o555))
	r := m.start("--allow", "a.test")

	allow := m.fetchgate("allow", "b.test")
	allow.Env = []string{"HOME=" + m.folder("another")}
	wantFailure(t, rig.Run(t, m.asUser(allow)), 1, "no run is under way", "HOME")
	allow.Env = []string{"HOME=" + link + "/", "TMPDIR=/nowhere", "XDG_RUNTIME_DIR=/nowhere", "XDG_STATE_HOME=/nowhere"}
	assert.Equal(t, "status", rig.Run(t, m.asUser(allow)).Code, 0)
	assert.Equal(t, "b.test is reached", r.reaches("b.test"), true)
}
