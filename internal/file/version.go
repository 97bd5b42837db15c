package file

import "golang.org/x/sys/unix"

// A Version is what stat says of a file. The file has changed if two of them are not equal.
// The zero Version is that of a file that is missing or out of reach.
type Version struct {
	id       identity
	regular  bool
	size     int64
	modified unix.Timespec
	changed  unix.Timespec // Unlike the modification time, cp -p cannot set this back.
}

type identity struct{ device, inode uint64 }

// Stat returns the version of the file that path leads to.
func Stat(path string) Version {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Version{} // Reading the file gives the error.
	}
	id := identity{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // It is narrower on macOS.
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return Version{id: id} // The times of a pipe change as it is read.
	}
	return Version{id: id, regular: true, size: stat.Size, modified: stat.Mtim, changed: stat.Ctim}
}

// IsRegular reports whether the file is an ordinary one, which can be read again and again.
func (v Version) IsRegular() bool { return v.regular }

// IsSpecial reports whether the file is there, but is a folder, a pipe or a device.
func (v Version) IsSpecial() bool { return !v.regular && v != Version{} }

func (v Version) isEmpty() bool { return v.regular && v.size == 0 }

// replaces reports whether v is another file than old, and not one that has only just
// been created.
func (v Version) replaces(old Version) bool { return v.id != old.id && v.size > 0 }
