//go:build linux

package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const claudePackage = "@anthropic-ai/claude-code@2.1.358"

// installDirs belong to the process, because each outlives the test that filled it.
var installDirs []string

// installClaude returns the path of Claude Code.
func installClaude(t *testing.T) string {
	t.Helper()
	dir := install(t, "FETCHGATE_TEST_CLAUDE", claudePackage)
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return filepath.Join(dir, "node_modules/@anthropic-ai/claude-code-linux-"+arch, "claude")
}

// installLibraries returns a folder whose node_modules has real clients of the APIs.
func installLibraries(t *testing.T) string {
	t.Helper()
	return install(t, "FETCHGATE_TEST_LIBRARIES", "@anthropic-ai/sdk@1.25.0", "typescript@5.9.3",
		"@apollo/client@4.3.8", "graphql@16.15.0", "rxjs@7.8.2")
}

// install returns a folder with npm's packages, which are installed once a process. The
// variable tells later tests, and their runs in a namespace, where that is. Install scripts
// are off, so none of the packages' code runs while there is a network.
func install(t *testing.T, variable string, packages ...string) string {
	t.Helper()
	rig.Slow(t)
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	npm := rig.Need(t, "npm")
	dir, err := os.MkdirTemp("", "fetchgate-npm-")
	assert.Must(t, err)
	installDirs = append(installDirs, dir)
	assert.Must(t, os.Chmod(dir, 0o755))
	args := []string{
		"install", "--prefix", dir, "--cache", t.TempDir(), "--ignore-scripts", "--no-audit", "--no-fund",
	}
	if out, err := exec.Command(npm, append(args, packages...)...).CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	assert.Must(t, os.Setenv(variable, dir))
	return dir
}

func removeInstalled() {
	for _, dir := range installDirs {
		os.RemoveAll(dir)
	}
}
