package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A read-only mount leaves a named pipe writable, so each pipe has to be found and covered.
// Landlock would close them all, but it forbids the mounts that a program's own sandbox
// needs. An overlay would close them too, but it goes on showing a file that has been
// replaced outside.

// These bound the time that the search adds to each start. They count names.
const (
	searchedPerShownPath = 50_000
	searchedInOpt        = 1_000
)

// localFileSystems are searched. Listing any other could mount a disk or wait for a server.
var localFileSystems = []string{
	"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "ramfs", "rootfs", "tmpfs", "xfs", "zfs",
}

// unsearched folders hold only devices or installed programs, and would use up the search.
var unsearched = []string{"/dev", "/gnu/store", "/nix/store", "/usr"}

// findPipes looks through what the command sees but may not change: the working folder, each
// --read path, and /opt, where some servers keep their state. An overlay has pipes of its own.
func (p *planner) findPipes() (pipes []string) {
	skipped := map[string]bool{} // the folders that no search enters from above
	for _, m := range p.machine {
		skipped[m.point] = !slices.Contains(localFileSystems, m.fsType)
	}
	for _, path := range unsearched {
		skipped[path] = true
	}
	for path, m := range p.mounts {
		if m.Kind != ReadOnly && m.Kind != Listing {
			skipped[path] = true
		}
	}
	limits := map[string]int{"/opt": searchedInOpt}
	if p.dir != "/" {
		limits[p.dir] = searchedPerShownPath
	}
	for _, r := range p.reads {
		limits[r.Real] = searchedPerShownPath
	}
	for top := range limits {
		skipped[top] = true
	}
	for top, limit := range limits {
		over := p.mountOver(top)
		isReadOnly := over.Kind == ReadOnly || over.Kind == Listing && over.Path == top
		if isReadOnly && p.machine.isLocal(top) {
			pipes = append(pipes, searchForPipes(top, limit, skipped)...)
		}
	}
	pipes = append(pipes, p.systemPipes...)
	slices.Sort(pipes)
	return slices.Compact(pipes)
}

// searchForPipes looks at about limit names below top, the nearest first.
func searchForPipes(top string, limit int, skipped map[string]bool) (pipes []string) {
	if isNamedPipe(top) {
		return []string{top}
	}
	for queue := []string{top}; len(queue) > 0 && limit > 0; queue = queue[1:] {
		entries := listSome(queue[0], limit)
		limit -= len(entries)
		for _, entry := range entries {
			if !entry.IsDir() && entry.Type() != fs.ModeNamedPipe {
				continue
			}
			switch path := filepath.Join(queue[0], entry.Name()); {
			case skipped[path]:
			case entry.IsDir():
				queue = append(queue, path)
			default:
				pipes = append(pipes, path)
			}
		}
	}
	return pipes
}

// listSome returns up to limit entries, and none of a folder that cannot be listed.
func listSome(path string, limit int) []fs.DirEntry {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(limit)
	return entries
}

// isLocal reports whether a real path lies on one of localFileSystems.
func (t mountTable) isLocal(path string) bool {
	var holder machineMount
	for _, m := range t {
		if safepath.Within(path, m.point) && len(m.point) >= len(holder.point) {
			holder = m
		}
	}
	return slices.Contains(localFileSystems, holder.fsType)
}
