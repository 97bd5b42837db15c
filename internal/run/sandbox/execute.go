package sandbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// An execFunc starts a program, in place of this one or beside it.
type execFunc func(path string, argv, env []string) error

// execute finds and runs a program as a shell does. It returns 0, or else says why the
// program cannot be run and returns a shell's status for that.
func execute(argv, env []string, exec execFunc) int {
	var denied error
	for _, path := range candidates(argv[0]) {
		err := exec(path, argv, env)
		if errors.Is(err, syscall.ENOEXEC) && isText(path) { // It is a script with no #! line.
			err = exec("/bin/sh", append([]string{"sh", "--", path}, argv[1:]...), env)
		}
		switch {
		case err == nil:
			return 0
		case errors.Is(err, fs.ErrPermission):
			denied = err // A later folder may have one that runs.
		case !errors.Is(err, fs.ErrNotExist):
			say("%s: %w", argv[0], err)
			return NotExecutable
		case file.Exists(path):
			say("%s: its interpreter was not found", argv[0])
			return NotFound
		}
	}
	if denied != nil {
		say("%s: %w", argv[0], denied)
		return NotExecutable
	}
	say("%s: command not found", argv[0])
	return NotFound
}

// candidates returns the files that name may mean, in order.
func candidates(name string) (paths []string) {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	dirs, set := os.LookupEnv("PATH")
	if !set {
		dirs = defaultPath
	}
	for _, dir := range filepath.SplitList(dirs) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths
}

// isText tells a script from a program for another machine.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 128)
	n, _ := file.Read(start) // An empty file is a script.
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	return bytes.IndexByte(line, 0) < 0
}
