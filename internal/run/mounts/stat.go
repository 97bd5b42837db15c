package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// follow is [safepath.Resolve], with an error that names the path as it was given.
func follow(path string) (safepath.Resolution, error) {
	r, err := safepath.Resolve(path)
	if err != nil {
		return r, fmt.Errorf("%s: %w", path, file.WithoutPath(err))
	}
	return r, nil
}

func hasOtherNames(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}

func isFileOrFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && (info.IsDir() || info.Mode().IsRegular())
}

func isNamedPipe(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// isInherited reports whether a command would get a descriptor of a file.
func isInherited(file fs.FileInfo, onlyForWriting bool) bool {
	entries, _ := os.ReadDir("/proc/self/fd") // Without /proc, the sandbox fails too.
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		info, err := os.Stat("/proc/self/fd/" + entry.Name())
		if err != nil || !os.SameFile(info, file) {
			continue
		}
		descriptorFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		statusFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		writes := statusFlags&unix.O_ACCMODE != unix.O_RDONLY
		if descriptorFlags&unix.FD_CLOEXEC == 0 && (writes || !onlyForWriting) {
			return true
		}
	}
	return false
}
