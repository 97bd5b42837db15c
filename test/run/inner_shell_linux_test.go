package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// An interactive shell takes the terminal, and what started that shell needs it back.
func TestInteractiveShellReturnsTheTerminal(t *testing.T) {
	inBothModes(t, func(t *testing.T, s *workspace) {
		s.need("dash")
		term := newTerminal(t, s)
		term.press("$RUN dash -ic true; echo status=$?\n", "\nstatus=0")

		for _, shell := range []string{"dash", "bash --norc"} {
			term.press(`$RUN sh -c '`+shell+` -ic "/bin/true; :"; echo left=$?; read line; echo got $line'`+"\n", "left=0")
			screen := term.press("this\n", "got this")
			assert.Equal(t, "a stop after "+shell, strings.Contains(screen, "Stopped"), false)
			term.expect(prompt)
		}

		term.press(`$RUN sh -c 'dash -ic true; echo left=$?; exec sleep 600'`+"\n", "left=0")
		term.press("\x03", prompt)
		term.press("echo status $?\n", "status 130")
	})
}
