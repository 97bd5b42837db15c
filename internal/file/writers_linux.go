package file

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// askForWriters asks for a read lease, which the kernel refuses while any process may write.
// It tells only the file's owner and root. On NFS the refusal means something else.
func askForWriters(path string) writers {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // A pipe may have taken its place.
	if err != nil {
		return unknownWriters
	}
	defer f.Close()
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return unknownWriters
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return unknownWriters
	}
	switch _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); {
	case err == nil:
		return noWriters
	case errors.Is(err, unix.EAGAIN):
		return someWriters
	}
	return unknownWriters
}
