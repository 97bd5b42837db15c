package mounts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupMounts = "/sys/fs/cgroup"

// cgroupsAreClosed reports whether the user can change none of this process's cgroups, nor
// any below them. In a cgroup namespace a command can mount those, writable, and could then
// kill or freeze the other processes in them.
func cgroupsAreClosed() bool {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return false
	}
	for line := range strings.Lines(string(text)) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		hierarchies := []string{strings.TrimPrefix(controllers, "name=")}
		if controllers == "" {
			hierarchies = []string{".", "unified"}
		}
		isClosed := func(hierarchy string) bool {
			folder := filepath.Join(cgroupMounts, hierarchy, path)
			return holdsThisProcess(folder) && isClosedTree(folder)
		}
		if !slices.ContainsFunc(hierarchies, isClosed) {
			return false
		}
	}
	return true
}

func holdsThisProcess(cgroup string) bool {
	members, _ := os.ReadFile(cgroup + "/cgroup.procs") // A folder without it is not the cgroup.
	return slices.Contains(strings.Fields(string(members)), strconv.Itoa(os.Getpid()))
}

func isClosedTree(cgroup string) bool {
	err := filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
		// Anyone may write to this file, which only asks for notifications.
		if err != nil || entry.Name() == "cgroup.event_control" {
			return err
		}
		// A read-only mount has another error, and proves nothing about a new mount.
		if !errors.Is(unix.Access(path, unix.W_OK), unix.EACCES) {
			return fs.ErrPermission
		}
		return nil
	})
	return err == nil
}
