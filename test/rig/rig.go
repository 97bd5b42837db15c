// Package rig runs the built binaries against real servers on loopback.
//
// A test package that uses it calls [Main] from TestMain. Whatever a helper
// starts is stopped when the test ends.
package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// Patience bounds every wait. Only a failing test waits this long.
const Patience = 45 * time.Second

// Need returns the path of a program. Without it the test is skipped.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} { // sbin is not on a user's PATH
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Unavailable(t, program+" is not installed")
	return ""
}

// Unavailable skips a test that this machine cannot run, or fails it when CI=true.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Slow skips a test that takes long or downloads something, unless
// FETCHGATE_SLOW_TESTS is set or CI=true.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("FETCHGATE_SLOW_TESTS") == "" && os.Getenv("CI") != "true" {
		t.Skip("slow: set FETCHGATE_SLOW_TESTS=1 to run it")
	}
}

// Eventually polls until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// PublicDir returns a temporary folder that other users can read.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	assert.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	assert.Must(t, os.Chmod(dir, 0o755))
	return dir
}

// WriteFile writes a file into a new temporary folder and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	assert.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns the text of a file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.Must(t, err)
	return string(content)
}
