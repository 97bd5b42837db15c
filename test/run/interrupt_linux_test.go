package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A shell goes on after Ctrl-C unless its child died of the signal.
func TestCtrlCEndsTheScriptAroundIt(t *testing.T) {
	inBothModes(t, testCtrlCEndsTheScriptAroundIt)
}

func testCtrlCEndsTheScriptAroundIt(t *testing.T, s *workspace) {
	s.write("script", `$RUN sh -c 'echo pids $$ $PPID; exec cat'; echo went on`, 0o600)
	term := newTerminal(t, s)
	term.start("bash script")
	term.press("line\n", "line\r\nline\r\n")
	assert.Equal(t, "the script went on", strings.Contains(term.press("\x03", prompt), "went on"), false)
}
