package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// inBothModes runs a test without --confine and with it.
func inBothModes(t *testing.T, test func(*testing.T, *workspace)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, newWorkspace(t))
	})
	t.Run("confined", func(t *testing.T) {
		t.Parallel()
		test(t, newWorkspace(t).inConfinedMode())
	})
}

// inConfinedMode gives --confine to every later run. The home folder moves to "home",
// because --confine refuses to start in it.
func (s *workspace) inConfinedMode() *workspace {
	s.t.Helper()
	prints(s.t, s.bare("/bin/mkdir", "home"), "")
	s.env = append(s.env, "HOME="+s.path("home"))
	s.modeFlags = []string{"--confine", "--read", s.probe}
	return s
}

var pidsInNamespaces = regexp.MustCompile(`(?m)^NSpid:\t(\d+).*\t(\d+)$`)

// outerPIDs turns a command's $$ and $PPID into the numbers by which the test knows the
// command and the wrapper. A confined command has other numbers, and the stage for a parent.
func (s *workspace) outerPIDs(own, parent int) (command, wrapper int) {
	s.t.Helper()
	if s.modeFlags == nil {
		return own, parent
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // The pattern is valid.
	for _, dir := range dirs {
		// A process that has ended matches nothing.
		workingFolder, _ := os.Readlink(dir + "/cwd")
		status, _ := os.ReadFile(dir + "/status")
		pids := pidsInNamespaces.FindStringSubmatch(string(status))
		if workingFolder != s.dir || pids == nil || pids[2] != strconv.Itoa(own) {
			continue
		}
		command = s.parsePID(pids[1])
		stage := s.parsePID(stat(command)[1])
		return command, s.parsePID(stat(stage)[1])
	}
	s.t.Fatalf("no confined process has the number %d", own)
	return 0, 0
}

func (s *workspace) parsePID(text string) int {
	s.t.Helper()
	pid, err := strconv.Atoi(text)
	assert.Must(s.t, err)
	return pid
}
