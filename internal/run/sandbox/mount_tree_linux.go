package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file makes and attaches trees. A tree is the descriptor of mounts that are attached nowhere.

// restrict adds attributes to a mount and to all below it.
func restrict(dir int, path string, attributes uint64) error {
	flags := uint(unix.AT_RECURSIVE | unix.AT_EMPTY_PATH)
	err := unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes})
	if errors.Is(err, unix.ENOSYS) {
		return hint.Add(err, "confining files needs Linux 5.12 or later; "+withoutConfinement)
	}
	return err
}

// openPath follows no symbolic link. One at the end is itself opened, and one that has
// appeared on the way since the plan was made is an error.
func openPath(path string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, how)
}

// cloneTree returns a copy of the mounts at path.
func cloneTree(path string, attributes uint64) (int, error) {
	source, err := openPath(path)
	if err != nil {
		return -1, fmt.Errorf("opening %s: %w", path, err)
	}
	defer unix.Close(source)
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH
	tree, err := unix.OpenTree(source, "", flags)
	if err == nil {
		err = restrict(tree, "", attributes)
	}
	if err != nil {
		return -1, fmt.Errorf("copying the mount of %s: %w", path, err)
	}
	return tree, nil
}

// An option is one of a file system's. A flag has no value.
type option struct{ name, value string }

// newFileSystem returns the tree of a new file system.
func newFileSystem(kind string, options ...option) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, o := range options {
		if o.value == "" {
			err = unix.FsconfigSetFlag(config, o.name)
		} else {
			err = unix.FsconfigSetString(config, o.name, o.value)
		}
		if err != nil {
			return -1, fmt.Errorf("%s: %w", o.name, err)
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, noSuidOrDevices)
}

// attach puts a tree at path, which it makes if need be, and closes the tree.
func attach(tree int, path string) error {
	defer unix.Close(tree)
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil {
		return err
	}
	target, err := openOrMake(path, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// makePath makes an empty file or folder, and the folders above it, unless it is there.
func makePath(path string, isFolder bool) error {
	fd, err := openOrMake(path, isFolder)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func openOrMake(path string, isFolder bool) (int, error) {
	if fd, err := openPath(path); !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := openOrMake(filepath.Dir(path), true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if isFolder {
		err = unix.Mkdirat(parent, filepath.Base(path), 0o755)
	} else {
		err = unix.Mknodat(parent, filepath.Base(path), unix.S_IFREG|0o600, 0)
	}
	if err != nil {
		return -1, err
	}
	return openPath(path)
}
