package sandbox

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// The kernel refuses to rename or remove a mount point only if the mount is in the caller's
// own mount namespace. A command could make a namespace, leave the pins behind with
// pivot_root as bubblewrap does, and replace a protected file through an open folder.
// This file keeps the pins in every namespace that the command can enter.

// holdPins must follow every other mount.
func holdPins(pins []string) error {
	if len(pins) == 0 {
		return nil
	}
	if err := buryMounts(); err != nil {
		return err
	}
	return allowOnlyCopiedNamespaces()
}

// buryMounts covers the root with a copy of all its mounts, and moves into the copy. Each new
// namespace inherits the mounts beneath, where no path leads to them and none can be removed.
func buryMounts() error {
	tree, err := cloneTree("/", 0)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := unix.MoveMount(tree, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	if err := unix.Fchdir(tree); err != nil {
		return err
	}
	return unix.Chroot(".")
}

// copyingFlags are those with which unshare has always copied what it is asked for.
const copyingFlags = unix.CLONE_FILES | unix.CLONE_FS | unix.CLONE_SYSVSEM |
	unix.CLONE_THREAD | unix.CLONE_SIGHAND | unix.CLONE_VM |
	unix.CLONE_NEWCGROUP | unix.CLONE_NEWIPC | unix.CLONE_NEWNET | unix.CLONE_NEWNS |
	unix.CLONE_NEWPID | unix.CLONE_NEWTIME | unix.CLONE_NEWUSER | unix.CLONE_NEWUTS

// allowOnlyCopiedNamespaces closes the ways into a mount namespace that is no copy of this
// one, which Linux 7 added. Programs fall back from clone3 to clone, which has no such flag.
// The command's own filter refuses the calls of other architectures.
func allowOnlyCopiedNamespaces() error {
	allow := end(unix.SECCOMP_RET_ALLOW)
	onlyThese := func(flags uint32, errno unix.Errno) program {
		return slices.Concat(mask(^flags), on(0, allow), fail(errno))
	}
	code := slices.Concat(load(callNumber),
		on(unix.SYS_CLONE3, fail(unix.ENOSYS)),
		on(unix.SYS_UNSHARE, load(arg0), onlyThese(copyingFlags, unix.EINVAL)),
		// A type of 0 stands for any.
		on(unix.SYS_SETNS, load(arg1), on(0, fail(unix.EPERM)), onlyThese(copyingFlags&^unix.CLONE_NEWNS, unix.EPERM)),
		allow)
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, err := code.install(everyThread); err != nil {
		return fmt.Errorf("installing a seccomp filter: %w", err)
	}
	return nil
}

// checkPinsEveryMS is for a pin that is moved. One that is replaced or removed changes the
// mount table, which wakes the watch at once.
const checkPinsEveryMS = 100

// A pinWatch notices when something outside replaces, moves or removes a pinned path. The
// mount then goes with the old file, and leaves the path open to the command. Pinning it
// again would come too late, so the run ends.
type pinWatch struct {
	paths  []string
	mounts []uint64 // the id of the mount at each path

	mu   sync.Mutex
	lost error
}

// watchPins kills the command once a pin is lost.
func watchPins(paths []string) (*pinWatch, error) {
	w := &pinWatch{paths: paths}
	if len(paths) == 0 {
		return w, nil
	}
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("watching the mounts: %w", err)
	}
	for _, path := range paths {
		id, isMounted := mountAt(path)
		if !isMounted {
			return nil, errPinLost(path)
		}
		w.mounts = append(w.mounts, id)
	}
	go func() {
		for w.check() == nil {
			// An interrupted wait only brings the next check forward.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}}, checkPinsEveryMS)
		}
		// The command may not have started yet.
		for {
			killNamespace()
			time.Sleep(time.Millisecond)
		}
	}()
	return w, nil
}

// check fails for good once a path has been found without its mount.
func (w *pinWatch) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(w.paths) && w.lost == nil; i++ {
		if id, isMounted := mountAt(w.paths[i]); !isMounted || id != w.mounts[i] {
			w.lost = errPinLost(w.paths[i])
		}
	}
	return w.lost
}

func errPinLost(path string) error {
	return hint.Add(fmt.Errorf("%s was replaced or moved from outside, which ended its protection", path),
		"check that the command has not changed it, and run again")
}

// mountAt returns the id of the mount that starts exactly at path.
func mountAt(path string) (id uint64, found bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id, err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
