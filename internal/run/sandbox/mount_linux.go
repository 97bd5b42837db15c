package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

const (
	noSuidOrDevices = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly        = unix.MOUNT_ATTR_RDONLY
)

// mountAll gives the stage's mount namespace the files that plan describes.
func mountAll(plan *mounts.Plan) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	// What is to be shown must be taken while it is still visible and writable.
	trees, err := cloneShown(plan.Mounts)
	if err != nil {
		return err
	}
	devices, err := cloneDevices()
	if err != nil {
		return err
	}

	steps := []struct {
		what string
		do   func() error
	}{
		{"making files read-only", func() error { return restrict(unix.AT_FDCWD, "/", readOnly) }},
		{"checking inherited descriptors", reopenInherited},
		{"closing devices", func() error { return restrict(unix.AT_FDCWD, "/", noSuidOrDevices) }},
		{"mounting /dev", func() error { return mountDev(devices) }},
		{"mounting /proc", func() error { return mountProc(plan.CgroupNamespaces) }},
		{"mounting", func() error { return attachAll(plan, trees) }},
		{"closing named pipes", func() error { return coverPipes(plan.Pipes) }},
		{"sealing /dev", func() error { return seal("/dev") }},
		{"pinning protected paths", func() error { return holdPins(plan.Pins) }},
		{"entering the working folder", func() error { return os.Chdir(plan.Dir) }},
	}
	for _, step := range steps {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// restrict adds attributes to a mount and to all below it.
func restrict(dir int, path string, attributes uint64) error {
	flags := uint(unix.AT_RECURSIVE | unix.AT_EMPTY_PATH)
	err := unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes})
	if errors.Is(err, unix.ENOSYS) {
		return hint.Add(err, "--confine needs Linux 5.12 or later")
	}
	return err
}

// openPath follows no symbolic link, so one that has appeared since the plan was made
// is an error.
func openPath(path string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, how)
}

// cloneTree returns a copy of the mounts at path, attached nowhere.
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

func cloneShown(planned []mounts.Mount) (map[string]int, error) {
	trees := map[string]int{}
	for _, m := range planned {
		var err error
		switch m.Kind {
		case mounts.ReadOnly:
			trees[m.Path], err = cloneTree(m.Path, noSuidOrDevices|readOnly)
		case mounts.Writable:
			trees[m.Path], err = cloneTree(m.Path, noSuidOrDevices)
		case mounts.Private, mounts.Listing:
		}
		if err != nil {
			return nil, err
		}
	}
	return trees, nil
}

func attachAll(plan *mounts.Plan, trees map[string]int) error {
	for _, m := range plan.Mounts {
		var err error
		if tree, shown := trees[m.Path]; shown {
			err = attach(tree, m.Path)
		} else {
			err = mountEmpty(m.Path, m.Mode)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	for _, link := range plan.Links {
		if err := os.MkdirAll(filepath.Dir(link.Path), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(link.Target, link.Path); err != nil {
			return err
		}
	}
	for _, m := range plan.Mounts {
		if m.Kind != mounts.Listing {
			continue
		}
		if err := seal(m.Path); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	return nil
}

// seal makes one mount read-only, and leaves those below it alone.
func seal(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: readOnly})
}

// attach puts a tree at path and closes it. In an empty folder, it makes the path first.
func attach(tree int, path string) error {
	defer unix.Close(tree)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := makeMountPoint(tree, path); err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func makeMountPoint(tree int, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(tree, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

func mountEmpty(path string, mode fs.FileMode) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	bits := uint64(mode.Perm())
	if mode&fs.ModeSticky != 0 {
		bits |= unix.S_ISVTX
	}
	options := "mode=" + strconv.FormatUint(bits, 8)
	return unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
}
