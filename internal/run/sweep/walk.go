package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

const (
	// openDepth is how many folders a walk keeps open. Below that, it finds its way back by "..".
	openDepth = 32
	// maxPathBytes bounds the paths that a walk keeps. It opens nothing by them.
	maxPathBytes = 4096

	folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	ownerAll    = 0o700
)

// A folder is one that a walk is in. All work in it goes by its descriptor and follows no link,
// so neither its depth nor a change to its path matters.
type folder struct {
	file    *os.File
	path    string
	parent  *folder
	depth   int
	entries []entry

	// A folder of the user's that keeps its owner out is unlocked while the walk is in it.
	lockedMode   *uint32
	stayUnlocked bool

	place
}

type entry struct {
	name string
	kind fs.FileMode
}

// A visitor is called for a folder before those below it. It may change the folder's entries.
type visitor struct {
	visit func(*folder) error
	skips func(f *folder, name string) bool
	// unlistable, if it is set, gets each folder that can be written but not listed. That is otherwise an error.
	unlistable func(path string)
}

// walk visits a real path and the folders below it. It goes on after an error, and returns the first.
func (v visitor) walk(root string) error {
	r, err := safepath.Resolve(filepath.Dir(root))
	if err != nil || len(r.Links) > 0 {
		return unlessGone(err) // The folder was moved, and a link stands for it.
	}
	return v.enter(&folder{path: r.Real}, root)
}

func (v visitor) enter(parent *folder, name string) error {
	f, err := parent.open(name)
	if e, isUnlistable := errors.AsType[*unlistableError](err); isUnlistable && v.unlistable != nil && parent.file != nil {
		v.unlistable(e.path)
		return nil
	}
	if f == nil {
		return err
	}
	defer f.close()
	err = v.visit(f)
	if f.depth > openDepth {
		parent.file.Close()
	}
	for _, e := range f.entries {
		if e.kind.IsDir() && (v.skips == nil || !v.skips(f, e.name)) {
			err = cmp.Or(err, v.enter(f, e.name))
		}
	}
	if f.depth > openDepth {
		err = cmp.Or(err, parent.reopenAbove(f))
	}
	return err
}

// fd is the working folder for the stand-in above a walk's root, whose name is a whole path.
func (f *folder) fd() int {
	if f.file == nil {
		return unix.AT_FDCWD
	}
	return int(f.file.Fd())
}

func (f *folder) pathOf(name string) string {
	switch {
	case f.file == nil:
		return name
	case len(f.path) > maxPathBytes:
		return f.path[:maxPathBytes] + "…/" + name
	}
	return strings.TrimSuffix(f.path, "/") + "/" + name
}

// open returns a folder below f, or nil if it has gone or no command could use it.
func (f *folder) open(name string) (*folder, error) {
	below := &folder{path: f.pathOf(name), parent: f, depth: f.depth + 1}
	fd, err := unix.Openat(f.fd(), name, folderFlags, 0)
	if err == nil {
		// It may be one that can be listed but not entered.
		if err = unix.Fstatat(fd, ".", &unix.Stat_t{}, 0); err != nil {
			unix.Close(fd)
		} else if keepsCommandOut(fd) {
			unix.Close(fd)
			return nil, nil
		}
	}
	if errors.Is(err, unix.EACCES) {
		stat, statErr := f.stat(name)
		// The command can unlock a folder of the user's, but nobody else's.
		if statErr != nil || int(stat.Uid) != os.Geteuid() {
			if unix.Faccessat(f.fd(), name, unix.W_OK|unix.X_OK, 0) != nil {
				return nil, nil
			}
			return nil, &unlistableError{below.path}
		}
		mode := modeOf(stat)
		below.lockedMode = &mode
		if err = f.chmod(name, mode|ownerAll); err == nil {
			fd, err = unix.Openat(f.fd(), name, folderFlags, 0)
		} else if errors.Is(err, unix.EROFS) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, below.failure(unlessGone(err))
	}
	below.file = os.NewFile(uintptr(fd), below.path)
	entries, err := below.file.ReadDir(-1)
	if err != nil {
		below.close()
		return nil, unlessGone(err)
	}
	below.entries = make([]entry, len(entries))
	for i, e := range entries {
		below.entries[i] = entry{name: e.Name(), kind: e.Type()}
	}
	return below, nil
}

// keepsCommandOut reports whether root has entered a folder only by its privileges, which neither
// the command nor the maker of its mounts has over another user's files.
func keepsCommandOut(fd int) bool {
	const groupEnters, anyoneEnters = 0o010, 0o001
	var stat unix.Stat_t
	if os.Geteuid() != 0 || unix.Fstat(fd, &stat) != nil || stat.Uid == 0 || stat.Mode&anyoneEnters != 0 {
		return false
	}
	groups, err := os.Getgroups()
	isMember := err != nil || slices.Contains(append(groups, os.Getegid()), int(stat.Gid))
	aclBytes, _ := unix.Fgetxattr(fd, "system.posix_acl_access", nil) // Most folders have none.
	return stat.Mode&groupEnters == 0 || !isMember && aclBytes <= 0
}

// An unlistableError is for another user's folder that can be written but not listed.
type unlistableError struct{ path string }

func (e *unlistableError) Error() string { return e.path + ": " + e.Unwrap().Error() }
func (e *unlistableError) Unwrap() error { return unix.EACCES }

func (f *folder) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// unlessGone drops the error for a path that the user removed or replaced meanwhile.
func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return err
}

func (f *folder) reopenAbove(below *folder) error {
	fd, err := unix.Openat(below.fd(), "..", folderFlags, 0)
	if err != nil {
		return f.failure(err)
	}
	f.file = os.NewFile(uintptr(fd), f.path)
	// Had another run's command moved the folder, this one could lie anywhere.
	stat, err := f.stat(filepath.Base(below.path))
	own, _ := below.stat(".") // An inode of 0 matches none.
	if err != nil || stat.Ino != own.Ino {
		f.file.Close()
		return f.failure(errors.New("it was changed while it was being searched"))
	}
	return nil
}

func (f *folder) close() {
	if f.lockedMode != nil && !f.stayUnlocked {
		_ = unix.Fchmod(f.fd(), *f.lockedMode) // At worst, its owner can still enter it.
	}
	f.file.Close()
}

// keepUnlocked lets a mount be made in f.
func (f *folder) keepUnlocked() {
	for ; f != nil && !f.stayUnlocked; f = f.parent {
		f.stayUnlocked = true
	}
}

// unlock lets f's entries be renamed.
func (f *folder) unlock() {
	stat, err := f.stat(".")
	if mode := modeOf(stat); err == nil && mode&ownerAll != ownerAll && unix.Fchmod(f.fd(), mode|ownerAll) == nil {
		f.lockedMode = &mode
	}
}

func modeOf(stat unix.Stat_t) uint32 {
	return uint32(stat.Mode) &^ unix.S_IFMT //nolint:unconvert // It is narrower on macOS.
}

func (f *folder) chmod(name string, mode uint32) error {
	err := unix.Fchmodat(f.fd(), name, mode, unix.AT_SYMLINK_NOFOLLOW)
	if stat, _ := f.stat(name); err != nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return unix.Fchmodat(f.fd(), name, mode, 0) // Linux takes the flag only from 6.6.
	}
	return err
}

func (f *folder) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(f.fd(), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func (f *folder) has(name string) bool {
	_, err := f.stat(name)
	return err == nil
}

// readLink returns "" for anything but a link.
func (f *folder) readLink(name string) string {
	target := make([]byte, maxPathBytes)
	n, err := unix.Readlinkat(f.fd(), name, target)
	if err != nil {
		return ""
	}
	return string(target[:n])
}

// maxReadBytes bounds each file that is read. No honest setting is as large.
const maxReadBytes = 1 << 20

// read returns the content of an ordinary file that is not too large.
func (f *folder) read(name string) (content []byte, ok bool) {
	if stat, err := f.stat(name); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > maxReadBytes {
		return nil, false
	}
	fd, err := unix.Openat(f.fd(), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	content, err = io.ReadAll(io.LimitReader(file, maxReadBytes+1))
	return content, err == nil && len(content) <= maxReadBytes
}

// create writes a file that does not exist. A full disk leaves none, and not half of one.
func (f *folder) create(name string, content []byte, mode uint32) error {
	fd, err := unix.Openat(f.fd(), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), f.pathOf(name))
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = unix.Unlinkat(f.fd(), name, 0) // The first error says more.
	}
	return err
}

// hasOtherNames reports whether a later command could change a file through a hard link.
func (f *folder) hasOtherNames(name string) bool {
	stat, err := f.stat(name)
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1
}

// removeAll is [os.RemoveAll] for a folder in which a command may have locked others.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	unlock := func(f *folder) error {
		f.unlock()
		f.keepUnlocked()
		return nil
	}
	return cmp.Or(visitor{visit: unlock}.walk(path), os.RemoveAll(path))
}
