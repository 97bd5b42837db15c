// Package compat tests that what worked with a release still works: its runnable
// Go examples, and the files that users stored with it.
//
// Each commit in releases.txt is taken from git history and built, so that the
// release itself writes the files and gives the expected answers.
package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// forEachRelease runs a subtest for each release, with a folder that holds its source.
func forEachRelease(t *testing.T, test func(t *testing.T, source string)) {
	t.Helper()
	var commits []string
	for line := range strings.Lines(rig.ReadFile(t, "releases.txt")) {
		commit := strings.TrimSpace(line)
		if commit != "" && !strings.HasPrefix(commit, "#") {
			commits = append(commits, commit)
		}
	}
	if len(commits) == 0 {
		t.Fatal("releases.txt lists no commit")
	}
	for _, commit := range commits {
		t.Run(fmt.Sprintf("%.7s", commit), func(t *testing.T) {
			test(t, exportCommit(t, commit))
		})
	}
}

// exportCommit writes the files of a commit into a new folder.
func exportCommit(t *testing.T, commit string) string {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "source.tar")
	git := exec.Command(rig.Need(t, "git"), "archive", "--output", archive, commit)
	git.Dir = rig.Root(t)
	output, err := git.CombinedOutput()
	if err != nil {
		rig.Unavailable(t, fmt.Sprintf(
			"git cannot read the released commit %s; use a clone with its whole history: %s",
			commit, output))
	}
	dir := t.TempDir()
	runTool(t, dir, rig.Need(t, "tar"), "-xf", archive)
	return dir
}

// runTool runs a program with the test's own environment, which go needs for its caches.
// It returns the program's output.
func runTool(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// A build holds the paths of one version's programs.
type build struct {
	fetchgate    string
	buildBacklog string
}

func buildRelease(t *testing.T, source string) build {
	t.Helper()
	dir := t.TempDir()
	runTool(t, source, "go", "build", "-buildvcs=false", "-o", dir, "./cmd/...")
	return build{
		fetchgate:    filepath.Join(dir, "fetchgate"),
		buildBacklog: filepath.Join(dir, "build-backlog"),
	}
}

func buildToday(t *testing.T) build {
	t.Helper()
	return build{
		fetchgate:    rig.Binary(t, "fetchgate"),
		buildBacklog: rig.Binary(t, "build-backlog"),
	}
}

// run runs a program in dir, and requires an exit status.
func run(t *testing.T, code int, dir, program string, args ...string) rig.Result {
	t.Helper()
	result := rig.Run(t, rig.Cmd{Path: program, Args: args, Dir: dir})
	if result.Code != code {
		t.Fatalf("%s %q exited with %d, want %d", program, args, result.Code, code)
	}
	return result
}

func writeFile(t *testing.T, dir, name, text string) {
	t.Helper()
	assert.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func TestStoredFilesOpen(t *testing.T) {
	rig.Slow(t)
	forEachRelease(t, func(t *testing.T, source string) {
		released := buildRelease(t, source)
		today := buildToday(t)
		t.Run("policy", func(t *testing.T) { testPolicy(t, released, today) })
		t.Run("log", func(t *testing.T) { testLog(t, released, today) })
		t.Run("backlog", func(t *testing.T) { testBacklog(t, released, today) })
		t.Run("old defaults", func(t *testing.T) { testOldDefaults(t, released, today) })
		t.Run("CA", func(t *testing.T) { testCA(t, released, today) })
	})
}
