// Package deploy tests what is shipped: the image, the examples and the releases.
package deploy

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) {
	if network := os.Getenv(probeVariable); network != "" {
		os.Exit(probe(network, os.Args[1]))
	}
	rig.Main(m)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "running programs as other users takes root")
	}
}

func inRepo(t *testing.T, path string) string { return filepath.Join(rig.Root(t), path) }

// tool runs a program that must succeed. Unlike rig.Run, it passes the
// environment on and waits as long as a build takes.
func tool(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(rig.Need(t, program), args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// downloadModules prepares for builds that have no network. They need more modules than go test fetched.
func downloadModules(t *testing.T) {
	t.Helper()
	tool(t, rig.Root(t), "go", "mod", "download")
}

// files lists what is under root, but for folders.
func files(t *testing.T, root string) (names []string) {
	t.Helper()
	assert.Must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || name == "dist"):
			return fs.SkipDir
		case !entry.IsDir() && name != ".git": // a file in a worktree or a submodule
			names = append(names, name)
		}
		return nil
	}))
	return names
}

func TestFilesOfAWorktree(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".git", "dist/old", "go.mod"} {
		rig.Put(t, filepath.Join(dir, name), "")
	}
	assert.Equal(t, "files", strings.Join(files(t, dir), " "), "go.mod")
}

// checkout returns a copy of the project. Reading it here also tells go test
// which files its cached result depends on.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range files(t, rig.Root(t)) {
		rig.Put(t, filepath.Join(dir, name), rig.ReadFile(t, inRepo(t, name)))
	}
	return dir
}
