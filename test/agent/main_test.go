//go:build linux

// Package agent tests fetchgate run with a real agent, and the GitHub Actions example.
package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("CI") != "true" && os.Getenv("FETCHGATE_SLOW_TESTS") == "" {
		t.Skip("slow: set FETCHGATE_SLOW_TESTS=1 to run it")
	}
}

// publicDir returns a temporary folder that other users can enter.
func publicDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func put(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// unprivileged gives dir to a user who is not root, and makes c run as that
// user. It is for use inside [rig.InNamespace].
func unprivileged(t *testing.T, dir string, c rig.Cmd) rig.Cmd {
	t.Helper()
	wrapper := []string{"unshare", "--map-user=65534", "--map-group=65534"}
	if onlyOneUID := strings.Fields(rig.ReadFile(t, "/proc/self/uid_map"))[2] == "1"; !onlyOneUID {
		must(t, exec.Command("chown", "-hR", "65534:65534", dir).Run())
		wrapper = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	c.Path, c.Args = rig.Need(t, wrapper[0]), append(append(wrapper[1:], c.Path), c.Args...)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.2000q", what, part, text)
		}
	}
}
