package mounts

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

const cgroupMounts = "/sys/fs/cgroup"

// ownCgroups returns the folders of this process's cgroups, and whether it found them all.
func ownCgroups() (folders []string, foundAll bool) {
	text, err := os.ReadFile("/proc/self/cgroup")
	foundAll = err == nil
	for line := range strings.Lines(string(text)) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		places := []string{filepath.Join(cgroupMounts, strings.TrimPrefix(controllers, "name="), path)}
		if controllers == "" {
			places = append(places, filepath.Join(cgroupMounts, "unified", path))
		}
		if i := slices.IndexFunc(places, holdsThisProcess); i >= 0 {
			folders = append(folders, places[i])
		} else {
			foundAll = false
		}
	}
	return folders, foundAll
}

// judgeCgroups notes what this process's cgroups allow. In a cgroup namespace a command can
// mount them, and those below, writable. If the user can change any, the command could kill or
// freeze the other processes in it.
func (p *Plan) judgeCgroups() {
	folders, foundAll := ownCgroups()
	p.CgroupNamespaces = foundAll
	p.CgroupMemory = math.MaxUint64
	for _, folder := range folders {
		p.CgroupNamespaces = p.CgroupNamespaces && isClosedTree(folder)
		p.CgroupMemory = min(p.CgroupMemory, memoryLimit(folder))
	}
}

// memoryLimit returns the lowest limit of a cgroup and of those above it.
func memoryLimit(cgroup string) uint64 {
	var lowest uint64 = math.MaxUint64
	for ; safepath.Within(cgroup, cgroupMounts); cgroup = filepath.Dir(cgroup) {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			text, _ := os.ReadFile(filepath.Join(cgroup, name)) // Each version of cgroups has one of the names.
			if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
				lowest = min(lowest, limit)
			}
		}
	}
	return lowest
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
