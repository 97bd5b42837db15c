package git

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A Checkout is a work tree and its repository, by their real paths.
type Checkout struct {
	Top    string
	Dir    string // the git folder, with HEAD and the index
	Common string // has the objects, refs and config; it differs from Dir in a linked worktree
	// Unproven says that only Top's .git leads to Dir. A command could have written that.
	Unproven bool
}

// Discover returns the checkout that a real path lies in.
func Discover(path string) (c Checkout, found bool) {
	for ; path != "/"; path = filepath.Dir(path) {
		dotGit := filepath.Join(path, ".git")
		info, err := os.Lstat(dotGit)
		switch {
		case err != nil:
		case info.IsDir() && IsRepository(dotGit):
			return Checkout{Top: path, Dir: dotGit, Common: dotGit}, true
		case info.Mode().IsRegular():
			dir := Follow(dotGit, "gitdir: ")
			c = Checkout{Top: path, Dir: dir, Common: CommonOf(dir)}
			c.Unproven = safepath.Within(dir, path) || WorkTreeOf(dir) != path
			return c, dir != "" && IsRepository(c.Common)
		case info.Mode()&fs.ModeSymlink != 0:
			dir := realPath(dotGit)
			return Checkout{Top: path, Dir: dir, Common: dir, Unproven: true}, IsRepository(dir)
		}
	}
	return Checkout{}, false
}

// IsRepository reports whether a folder has what git needs of one.
func IsRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return dir != "" && err == nil && file.IsFolder(dir+"/objects") && file.IsFolder(dir+"/refs")
}

// CommonOf returns the repository of a linked worktree's git folder, and any other folder as it is.
func CommonOf(dir string) string {
	above := filepath.Dir(filepath.Dir(dir))
	if filepath.Base(filepath.Dir(dir)) == "worktrees" && Follow(dir+"/commondir", "") == above {
		return above
	}
	return dir
}

// WorkTreeOf returns the work tree that a git folder names as its own, or "".
func WorkTreeOf(dir string) string {
	if CommonOf(dir) != dir {
		if dotGit := Follow(dir+"/gitdir", ""); filepath.Base(dotGit) == ".git" {
			return filepath.Dir(dotGit)
		}
		return ""
	}
	text, _ := ReadConfigFile(dir, "config") // Without a config, it names none.
	config, _ := ParseConfig(text)
	return config.WorkTree(dir)
}

// WorkTree returns the work tree that a git folder with this config has, or "".
func (c Config) WorkTree(dir string) string {
	if path := c.Get("core.worktree"); path != "" {
		return realPath(PathFrom(dir, path))
	}
	if filepath.Base(dir) == ".git" && !c.IsOn("core.bare") {
		return filepath.Dir(dir)
	}
	return ""
}

// Follow returns the real path that a file such as commondir names after a prefix, or "".
func Follow(path, prefix string) string {
	r, _ := Way(path, prefix) // A failure has no real path.
	return r.Real
}

// Way is [Follow] with the links on the way.
func Way(path, prefix string) (safepath.Resolution, error) {
	text, err := readRegular(path)
	target, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if err != nil || !found || target == "" {
		return safepath.Resolution{}, cmp.Or(err, fs.ErrInvalid)
	}
	return safepath.Resolve(PathFrom(filepath.Dir(path), target))
}

// Alternates returns the real paths of the folders that the text of objects/info/alternates names.
func Alternates(objects string, text []byte) (paths []string) {
	for line := range strings.SplitSeq(string(text), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '"' {
			line, _ = strconv.Unquote(line) // One that fails names objects itself, which no caller allows.
		}
		paths = append(paths, realPath(PathFrom(objects, line)))
	}
	return paths
}

// ReadConfigFile reads a git folder's config or config.worktree, even while a [Hold] has moved it.
func ReadConfigFile(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, name)
	// Another run may move it, or move it back, between two steps.
	for range 2 {
		if text, err := readRegular(path); err == nil {
			return text, nil
		}
		if target, _ := os.Readlink(path); IsHoldLink(name, target) {
			if text, err := readRegular(filepath.Join(dir, target)); err == nil {
				return text, nil
			}
		}
	}
	return readRegular(path)
}

// readRegular follows no link that a command could have planted, and waits for no pipe.
func readRegular(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "read", Path: path, Err: fs.ErrInvalid}
	}
	if err != nil {
		return nil, err
	}
	return file.Read(path, MaxConfigMiB)
}

// realPath returns "" for a path that cannot be followed. Its end need not exist.
func realPath(path string) string {
	r, _ := safepath.Resolve(path)
	return r.Real
}
