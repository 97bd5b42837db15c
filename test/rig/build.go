package rig

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// builds belongs to the process, because binaries outlive the test that built them.
var builds struct {
	dir    string
	byName sync.Map // to a func() (string, error) that builds once
}

// Main runs the tests, then removes the binaries that they built.
func Main(m *testing.M) {
	syscall.Umask(0o022) // Some tests share their files with another user.
	catchIgnoredSignals()
	dir, err := os.MkdirTemp("", "fetchgate-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil { // Other users run the binaries too.
		panic(err)
	}
	builds.dir = dir
	m.Run()
}

// catchIgnoredSignals keeps what nohup or a background job has ignored from the tests'
// programs. They would inherit an ignored signal, but not a caught one.
func catchIgnoredSignals() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	assert.Must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the module")
	return ""
}

// Toolchain returns the Go that fetchgate ships with, such as "go1.27.3".
func Toolchain(t testing.TB) string {
	t.Helper()
	path := filepath.Join(Root(t), "go.mod")
	for line := range strings.Lines(ReadFile(t, path)) {
		if name, ok := strings.CutPrefix(line, "toolchain "); ok {
			return strings.TrimSpace(name)
		}
	}
	t.Fatalf("%s names no toolchain", path)
	return ""
}

// Binary returns the path of the command in cmd/name. It is built once a
// process, with the race detector if the tests have it.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if builds.dir == "" {
		t.Fatal("call rig.Main from TestMain")
	}
	root := Root(t)
	once, _ := builds.byName.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(root, name) }))
	path, err := once.(func() (string, error))()
	assert.Must(t, err)
	return path
}

func build(root, name string) (string, error) {
	path, pkg := filepath.Join(builds.dir, name), "./cmd/"+name
	if _, err := goTool(root, "build", fmt.Sprintf("-race=%t", UnderRace()), "-buildvcs=false", "-o", path, pkg); err != nil {
		return "", err
	}
	dirs, err := goTool(root, "list", "-buildvcs=false", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}\n{{end}}", pkg)
	if err != nil {
		return "", err
	}
	// go test reuses a result unless something that this process opened has changed.
	for dir := range strings.Lines(dirs) {
		if _, err := os.ReadDir(strings.TrimSuffix(dir, "\n")); err != nil {
			return "", err
		}
	}
	return path, nil
}

func goTool(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, stderr.String())
	}
	return string(out), nil
}

// UnderRace reports whether the tests were built with the race detector.
func UnderRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
