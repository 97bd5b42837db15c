// Package safepath follows and opens paths without trusting what a command may have left on
// them. A command runs as the user, so a link that it leaves in a folder that it may write
// would lead a later run, which is not confined, to any of the user's files.
package safepath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// A Link is a symbolic link.
type Link struct {
	Path   string
	Target string
}

// A Resolution is how the kernel gets from the root to a path.
type Resolution struct {
	Given string   // as the user wrote it
	Real  string   // with no symbolic link; its end may not exist
	Nodes []string // each folder on the way, and the end, by their real paths
	Links []Link

	// The path ends at rest below start. The kernel can be trusted to find start, which is
	// the root, the working folder or a link in /proc, and rest holds no link.
	start, rest string
}

// Resolve resolves a path one name at a time. Its error is an [*fs.PathError].
func Resolve(path string) (Resolution, error) {
	r := Resolution{Given: path, Real: "/", start: "/", rest: "."}
	if err := r.walk(); err != nil {
		return Resolution{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return r, nil
}

func (r *Resolution) walk() error {
	if r.Given == "" {
		return syscall.ENOENT
	}
	if !filepath.IsAbs(r.Given) {
		dir, err := syscall.Getwd() // os.Getwd may answer with a path that has links.
		if err != nil {
			return err
		}
		r.jump(".", dir)
	}
	names := strings.Split(r.Given, "/")
	for len(names) > 0 {
		name := names[0]
		names = names[1:]
		if name == "" || name == "." || name == ".." {
			r.enter(name)
			continue
		}
		target, err := os.Readlink(r.start + "/" + filepath.Join(r.rest, name))
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrNotExist) {
			r.enter(name)
			r.Nodes = append(r.Nodes, r.Real)
			continue
		}
		if err != nil {
			return errors.Unwrap(err)
		}
		if len(r.Links) == maxLinks {
			return syscall.ELOOP
		}
		link := Link{Path: filepath.Join(r.Real, name), Target: target}
		r.Links = append(r.Links, link)
		if isProcessLink(link.Path) {
			r.jump(link.Path, resolve(r.Real, target))
			continue
		}
		if filepath.IsAbs(target) {
			r.jump("/", "/")
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return nil
}

func (r *Resolution) enter(name string) {
	r.Real = filepath.Join(r.Real, name)
	r.rest = filepath.Join(r.rest, name)
}

// jump goes on from start, whose real path is known.
func (r *Resolution) jump(start, realPath string) {
	r.start = start
	r.rest = "."
	r.Real = realPath
	for node := realPath; node != "/"; node = filepath.Dir(node) {
		r.Nodes = append(r.Nodes, node)
	}
}

// isProcessLink reports whether path is a link such as /proc/1/fd/2. It leads to an open
// file, and its text only describes that file.
func isProcessLink(path string) bool {
	return Within(path, "/proc") && filepath.Dir(path) != "/proc"
}

func resolve(folder, target string) string {
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(folder, target)
}

// Within reports whether path is dir, or lies below it. Both must be clean.
func Within(path, dir string) bool {
	return dir == "/" || path == dir || strings.HasPrefix(path, dir+"/")
}
