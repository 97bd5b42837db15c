package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// scratch returns a tree that shows what the machine has at path, and keeps changes in the
// store. That is an overlay where one works, and otherwise a copy. None works for a file,
// for a folder with mounts below it, or before Linux 6.6.
func (v *view) scratch(path string) (int, error) {
	if tree, err := v.store.overlay(path); err == nil {
		return tree, nil
	}
	copied := v.store.newPath()
	if err := v.copyAll(path, copied); err != nil {
		return -1, hint.Add(fmt.Errorf("it can have no overlay, and copying it failed: %w", err),
			"give --scratch only the folders in it that the command changes")
	}
	return cloneTree(copied, 0)
}

var errForeignOwner = errors.New("an overlay cannot change a file of another user or group")

func (s *store) overlay(path string) (int, error) {
	lower, err := openToRead(path)
	if err != nil {
		return -1, err
	}
	defer lower.Close()
	info, err := lower.Stat()
	if err != nil {
		return -1, err
	}
	entries, err := lower.Readdir(-1)
	if err != nil {
		return -1, err
	}
	// To look at every file would take too long, and the top of a folder is typical of the rest.
	if owner, _ := ownersOf(info); owner != os.Geteuid() || slices.ContainsFunc(entries, hasOtherGroup) {
		return -1, errForeignOwner
	}
	upper := s.newPath()
	work := s.newPath()
	if err := cmp.Or(makeFolder(upper, info.Mode()|0o700), makeFolder(work, 0o700)); err != nil {
		return -1, err
	}
	// Without such attributes the overlay would mount, but could not replace a folder.
	if err := unix.Setxattr(work, "user.fetchgate", nil, 0); err != nil {
		return -1, err
	}
	return newFileSystem("overlay", option{name: "userxattr"},
		option{"lowerdir", descriptorPath(int(lower.Fd()))}, option{"upperdir", upper}, option{"workdir", work})
}

func ownersOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// hasOtherGroup reports whether a file is the user's, but in a group that the namespace lacks.
func hasOtherGroup(info fs.FileInfo) bool {
	user, group := ownersOf(info)
	return user == os.Geteuid() && group != os.Getegid()
}

// openToRead follows no symbolic link, and does not wait for a pipe.
func openToRead(path string) (*os.File, error) {
	how := &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// copyAll copies a file, a link or a folder. It leaves out what has a mount of its own, so
// nothing that is hidden gets into the copy.
func (v *view) copyAll(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		return cmp.Or(err, os.Symlink(target, to))
	case fs.ModeDir:
		err = v.copyFolder(from, to)
	case 0:
		err = copyFile(from, to)
	default:
		return nil // A pipe, a socket or a device would lead outside.
	}
	return cmp.Or(err, os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (v *view) copyFolder(from, to string) error {
	folder, err := openToRead(from)
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(-1)
	folder.Close()
	if err := cmp.Or(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	for _, name := range names {
		path := from + "/" + name
		_, hasMount := slices.BinarySearchFunc(v.plan.Mounts, path, func(m mounts.Mount, path string) int {
			return cmp.Compare(m.Path, path)
		})
		if hasMount {
			continue
		}
		err := v.copyAll(path, to+"/"+name)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := openToRead(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}
