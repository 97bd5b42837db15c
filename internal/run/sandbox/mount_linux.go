package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
)

const (
	noSuidOrDevices = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly        = unix.MOUNT_ATTR_RDONLY
)

// A view is the command's files, while the stage puts them together. Until it is entered, the
// new root is the stage's working folder: an absolute path is the machine's, and a relative
// one is the command's.
type view struct {
	plan     *mounts.Plan
	bounds   bounds
	writable map[string]int // the tree for each writable mount, by its path
	store    store
	pins     *pinWatch
}

// inside returns the relative path at which a view that is not yet entered has path.
func inside(path string) string { return "." + path }

// mountAll gives the stage's mount namespace the files that plan describes, and no others.
func mountAll(plan *mounts.Plan, b bounds) (*view, error) {
	v := &view{plan: plan, bounds: b, writable: map[string]int{}}
	steps := []struct {
		what string
		do   func() error
	}{
		{"making mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }},
		{"taking the writable paths", v.cloneWritable},
		{"making files read-only", func() error { return restrict(unix.AT_FDCWD, "/", readOnly) }},
		{"checking inherited descriptors", reopenInherited},
		{"making an empty root", makeRoot},
		{"making room for private files", func() error { return v.store.mount(b) }},
		{"mounting /dev", mountDev},
		{"mounting", v.attachAll},
		{"filling the private folders", v.fill},
		{"mounting /proc", func() error { return cmp.Or(v.store.unmount(), mountProc()) }},
		{"leaving the machine's root", enterRoot},
		{"closing the kernel's settings", v.closeKernelSettings},
		{"closing named pipes", func() error { return coverPipes(plan.Pipes) }},
		{"sealing the root", v.sealListings},
		{"pinning protected paths", v.holdPins},
		{"entering the working folder", func() error { return os.Chdir(plan.Dir) }},
	}
	for _, step := range steps {
		if err := step.do(); err != nil {
			return nil, fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return v, nil
}

// cloneWritable must run while the machine's files are still writable.
func (v *view) cloneWritable() (err error) {
	for _, m := range v.plan.Mounts {
		if m.Kind != mounts.Writable {
			continue
		}
		if v.writable[m.Path], err = cloneTree(cmp.Or(m.Source, m.Path), noSuidOrDevices); err != nil {
			return err
		}
	}
	return nil
}

// makeRoot mounts an empty folder on the root, where no absolute path leads into it.
func makeRoot() error {
	root, err := newFileSystem("tmpfs", option{"mode", "755"})
	if err != nil {
		return err
	}
	defer unix.Close(root)
	return coverRoot(root)
}

// coverRoot mounts a tree on the root, and makes it the working folder.
func coverRoot(tree int) error {
	if err := unix.MoveMount(tree, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	return unix.Fchdir(tree)
}

// enterRoot makes the working folder the root, and drops the machine's mounts.
func enterRoot() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

func (v *view) attachAll() error {
	for _, m := range v.plan.Mounts {
		tree, err := v.treeFor(m)
		if errors.Is(err, fs.ErrNotExist) && m.Kind == mounts.ReadOnly && m.Source == "" {
			continue // It has gone since the plan was made. If that matters, it has a pin.
		}
		if err == nil {
			err = attach(tree, inside(m.Path))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	return nil
}

func (v *view) treeFor(m mounts.Mount) (int, error) {
	switch m.Kind {
	case mounts.ReadOnly:
		return cloneTree(cmp.Or(m.Source, m.Path), noSuidOrDevices|readOnly)
	case mounts.Writable:
		return v.writable[m.Path], nil
	case mounts.Scratch:
		return v.scratch(m.Path)
	case mounts.Private, mounts.Listing:
		return v.store.folder(m.Mode | 0o700)
	case mounts.Cover:
		return v.store.file(m.Content)
	}
	return -1, errors.ErrUnsupported
}

// fill makes what the folders that start empty are to hold, besides mounts.
func (v *view) fill() error {
	if err := makePath(inside(v.plan.Dir), true); err != nil {
		return fmt.Errorf("%s: %w", v.plan.Dir, err)
	}
	for _, seed := range v.plan.Seeds {
		if err := plant(seed); err != nil {
			return fmt.Errorf("%s: %w", seed.Path, err)
		}
	}
	made := "" // A folder of roots has hundreds of links.
	for _, link := range v.plan.Links {
		if folder := filepath.Dir(inside(link.Path)); folder != made {
			if err := makePath(folder, true); err != nil {
				return fmt.Errorf("%s: %w", link.Path, err)
			}
			made = folder
		}
		if err := os.Symlink(link.Target, inside(link.Path)); err != nil {
			return err
		}
	}
	return nil
}

func plant(seed mounts.Seed) error {
	path := inside(seed.Path)
	if err := makePath(path, seed.Mode.IsDir()); err != nil {
		return err
	}
	if !seed.Mode.IsDir() {
		if err := os.WriteFile(path, seed.Content, 0); err != nil {
			return err
		}
	}
	return os.Chmod(path, seed.Mode|0o600)
}

// sealListings makes the root and each listing read-only, and leaves the mounts below them alone.
func (v *view) sealListings() error {
	seal := func(path string) error {
		return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: readOnly})
	}
	for _, m := range v.plan.Mounts {
		if m.Kind != mounts.Listing {
			continue
		}
		if err := seal(m.Path); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	return seal("/")
}
