package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// A store is the one file system in memory that holds all private folders and all changes
// to scratch paths, which so share one bound. The command sees only parts of it.
type store struct {
	root  int // It stays open, to tell how full the store is.
	parts int
}

// storePath is where the store is while the view is made. No plan has a mount there.
const storePath = "./proc"

func (s *store) mount(b bounds) error {
	tree, err := newFileSystem("tmpfs",
		option{"size", strconv.FormatUint(b.bytes, 10)}, option{"nr_inodes", strconv.FormatUint(b.files, 10)})
	if err != nil {
		return err
	}
	if err := attach(tree, storePath); err != nil {
		return err
	}
	s.root, err = openPath(storePath)
	return err
}

func (s *store) unmount() error { return unix.Unmount(storePath, unix.MNT_DETACH) }

// newPath returns a path in the store that is not in use.
func (s *store) newPath() string {
	s.parts++
	return storePath + "/" + strconv.Itoa(s.parts)
}

// folder returns the tree of a new, empty folder.
func (s *store) folder(mode fs.FileMode) (int, error) {
	path := s.newPath()
	if err := makeFolder(path, mode); err != nil {
		return -1, err
	}
	return cloneTree(path, 0)
}

// file returns the tree of a new, read-only file.
func (s *store) file(content string) (int, error) {
	path := s.newPath()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		return -1, err
	}
	return cloneTree(path, readOnly)
}

// makeFolder gives a new folder exactly mode, whatever the umask is.
func makeFolder(path string, mode fs.FileMode) error {
	return cmp.Or(os.Mkdir(path, 0o700), os.Chmod(path, mode))
}
