package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// inBothModes runs a test with --confine=false and without it.
func inBothModes(t *testing.T, test func(*testing.T, *workspace)) {
	t.Parallel()
	t.Run("unconfined", func(t *testing.T) {
		t.Parallel()
		test(t, newWorkspace(t).unconfined())
	})
	t.Run("confined", func(t *testing.T) {
		t.Parallel()
		test(t, newWorkspace(t))
	})
}

// unconfined gives --confine=false to every later run.
func (s *workspace) unconfined() *workspace {
	s.modeFlags = []string{"--confine=false"}
	return s
}

var pidsInNamespaces = regexp.MustCompile(`(?m)^NSpid:\t(\d+).*\t(\d+)$`)

// outerPIDs turns a command's $$ and $PPID into the numbers by which the test knows the
// command and the wrapper. A confined command has other numbers, and the stage for a parent.
func (s *workspace) outerPIDs(own, parent int) (command, wrapper int) {
	s.t.Helper()
	if parent > 1 {
		return s.ownProcess(own), s.ownProcess(parent)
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
		return s.ownProcess(command), s.ownProcess(s.parsePID(stat(stage)[1]))
	}
	s.t.Fatalf("no confined process has the number %d", own)
	return 0, 0
}

// ownProcess fails unless the test has started pid. Tests signal these numbers and their
// groups, and one from another namespace could mean any process, or as -1 all of them.
func (s *workspace) ownProcess(pid int) int {
	s.t.Helper()
	for ancestor := stat(pid)[1]; ancestor != strconv.Itoa(os.Getpid()); ancestor = stat(s.parsePID(ancestor))[1] {
		if ancestor == "" || ancestor == "0" {
			s.t.Fatalf("the test has not started process %d", pid)
		}
	}
	return pid
}

func (s *workspace) parsePID(text string) int {
	s.t.Helper()
	pid, err := strconv.Atoi(text)
	assert.Must(s.t, err)
	return pid
}
