package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// ClaudeVersion is the Claude Code that the tests run.
const ClaudeVersion = "2.1.358"

// InstallClaude returns the path of Claude Code's own binary.
func InstallClaude(t testing.TB) string {
	t.Helper()
	dir := Install(t, "@anthropic-ai/claude-code@"+ClaudeVersion)
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return filepath.Join(dir, "node_modules/@anthropic-ai/claude-code-linux-"+arch, "claude")
}

// Install returns a folder whose node_modules has npm's packages, each given as NAME@VERSION.
// It makes the test a slow one. Call it before [InNamespace], while there is a network.
//
// Every user can read the folder, and no test may change it: it stays in the temporary folder
// for the other test processes. Install scripts are off, so none of the packages' code runs
// while there is a network.
func Install(t testing.TB, packages ...string) string {
	t.Helper()
	Slow(t)
	digest := sha256.Sum256([]byte(strings.Join(packages, " ")))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("fetchgate-npm-%x", digest[:8]))
	if _, err := os.Lstat(dir); err != nil {
		download(t, dir, packages)
	}
	info, err := os.Lstat(dir)
	assert.Must(t, err)
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		t.Fatalf("%s is another user's: remove it, or set TMPDIR", dir)
	}
	return dir
}

// download makes dir appear whole or not at all.
func download(t testing.TB, dir string, packages []string) {
	t.Helper()
	npm := Need(t, "npm")
	partial, err := os.MkdirTemp("", "fetchgate-npm-partial-")
	assert.Must(t, err)
	defer os.RemoveAll(partial)
	assert.Must(t, os.Chmod(partial, 0o755))
	args := []string{
		"install", "--prefix", partial, "--cache", t.TempDir(), "--ignore-scripts", "--no-audit", "--no-fund",
	}
	if out, err := exec.Command(npm, append(args, packages...)...).CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	if err := os.Rename(partial, dir); !os.IsExist(err) { // Another test may have been quicker.
		assert.Must(t, err)
	}
}
