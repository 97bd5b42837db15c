package sandbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// An execFunc starts a program, in place of this one or beside it.
type execFunc func(path string, argv, env []string) error

// execute finds and runs a program as a shell does.
func execute(argv, env []string, exec execFunc) (status int, err error) {
	status, err = notFound, errors.New("command not found")
	for _, path := range candidates(argv[0]) {
		failure := exec(path, argv, env)
		if errors.Is(failure, syscall.ENOEXEC) && isText(path) { // a script with no #! line
			failure = exec("/bin/sh", append([]string{"sh", "--", path}, argv[1:]...), env)
		}
		if failure == nil {
			return 0, nil
		}
		_, statErr := os.Stat(path)
		switch missing := errors.Is(failure, fs.ErrNotExist); {
		case missing && statErr == nil:
			return notFound, errors.New("its interpreter was not found")
		case errors.Is(failure, fs.ErrPermission): // a later folder may have one that runs
			status, err = notExecutable, failure
		case !missing:
			return notExecutable, failure
		}
	}
	return status, err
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
	n, _ := file.Read(start) // an empty file is a script
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	return bytes.IndexByte(line, 0) < 0
}
