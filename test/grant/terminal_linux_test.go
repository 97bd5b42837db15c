package grant

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTerminalIsToldUnlessAProgramDrawsOnIt(t *testing.T) {
	rig.Slow(t)
	rig.Need(t, "tmux")
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	window := func(script string) rig.Terminal {
		dir := m.folder("work")
		m.put(dir+"/probe.py", rig.ReadFile(t, "testdata/probe.py"))
		c := m.runCmd(dir, "--allow", "a.test", "--", "sh", "-c", script+"; echo waiting; read line")
		return rig.NewTerminal(t, dir, c.Line(), func(tmux rig.Cmd) rig.Cmd {
			tmux.Dir = dir
			return m.asUser(tmux)
		})
	}
	raw := window("stty -icanon -echo; curl -s https://c.test/")
	raw.Await(t, "waiting")
	lines := window("python3 probe.py by_typing; curl -s https://b.test/ https://b.test/")
	screen := lines.Await(t, "run in another terminal:  fetchgate allow b.test")
	assert.Equal(t, "notices", strings.Count(screen, "another terminal"), 1)
	assert.Contains(t, "typing into the terminal", screen, "EPERM")
	// The first window's notice was due before the second's.
	assert.Lacks(t, "the screen in raw mode", raw.Await(t, "waiting"), "fetchgate")
}
