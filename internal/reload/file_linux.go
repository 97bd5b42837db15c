package reload

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// changeTime, unlike the modification time, cannot be set back by cp -p.
func changeTime(f os.FileInfo) syscall.Timespec { return f.Sys().(*syscall.Stat_t).Ctim }

// openForWriting asks for a read lease, which the kernel refuses while any
// process may write. It tells only the file's owner and root. On NFS the
// refusal means something else.
func openForWriting(name string) bool {
	f, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) // it may be a pipe
	if err != nil {
		return false
	}
	defer f.Close()
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
