package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// The kernel refuses to rename or remove a mount point only if the mount is in the caller's
// own mount namespace. A command could make a namespace, leave the pins behind with
// pivot_root as bubblewrap does, and replace a protected file through an open folder.
// This file keeps the pins in every namespace that the command can enter.

// holdPins must follow every other mount. It covers the root with a copy of all its mounts, and
// moves into the copy. Each new namespace inherits the mounts beneath, where no path leads to
// them and none can be removed. A pinned folder is a mount point only there. That keeps it in
// place, and a rename into it crosses no mount.
func (v *view) holdPins() error {
	v.pins = &pinWatch{}
	if len(v.plan.Pins) == 0 {
		return nil
	}
	tree, err := cloneTree("/", 0)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if v.pins, err = mountPins(v.plan.Pins); err != nil {
		return err
	}
	if err := coverRoot(tree); err != nil {
		return err
	}
	if err := unix.Chroot("."); err != nil {
		return err
	}
	return allowOnlyCopiedNamespaces()
}

// mountPins makes a mount point of each pin that is none yet.
func mountPins(pins []mounts.Pin) (*pinWatch, error) {
	root, err := openPath("/")
	if err != nil {
		return nil, err
	}
	w := &pinWatch{root: root}
	// A folder comes first, so no later mount covers an earlier one.
	for _, pin := range pins {
		id, err := w.mountAt(pin.Path)
		if errors.Is(err, errNoMount) {
			id, err = w.mountOnItself(pin.Path)
		}
		if err != nil && !mayBeGone(pin, err) {
			return nil, fmt.Errorf("%s: %w", pin.Path, err)
		}
		if pin.Watch != mounts.Unwatched {
			w.pins = append(w.pins, heldPin{Pin: pin, mount: id})
		}
	}
	return w, nil
}

func (w *pinWatch) mountOnItself(path string) (id uint64, err error) {
	tree, err := cloneTree(path, 0)
	if err != nil {
		return 0, err
	}
	if err := attach(tree, path); err != nil {
		return 0, err
	}
	return w.mountAt(path)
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
	root int // of the mounts beneath the command's
	pins []heldPin

	mu   sync.Mutex
	lost error
}

type heldPin struct {
	mounts.Pin
	mount uint64 // its id
}

// start kills the command once a pin is lost.
func (w *pinWatch) start() error {
	if len(w.pins) == 0 {
		return nil
	}
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("watching the mounts: %w", err)
	}
	if err := w.check(); err != nil {
		return err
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
	return nil
}

// check fails for good once a path has been found without its mount.
func (w *pinWatch) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(w.pins) && w.lost == nil; i++ {
		pin := w.pins[i]
		id, err := w.mountAt(pin.Path)
		if (err != nil || id != pin.mount) && !mayBeGone(pin.Pin, err) {
			w.lost = errPinLost(pin.Path)
		}
	}
	return w.lost
}

// mayBeGone reports whether err says that nothing is at a path which need not stay.
func mayBeGone(pin mounts.Pin, err error) bool {
	return pin.Watch != mounts.Always && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR))
}

func errPinLost(path string) error {
	return hint.Add(fmt.Errorf("%s was replaced or moved from outside, which ended its protection", path),
		"check that the command has not changed it, or read it if it was hidden, and run again; "+
			"during a run, edit it only in place")
}

var errNoMount = errors.New("it is no mount point")

// mountAt returns the id of the mount that starts exactly at path.
func (w *pinWatch) mountAt(path string) (id uint64, err error) {
	var stat unix.Statx_t
	if err := unix.Statx(w.root, inside(path), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat); err != nil {
		return 0, err
	}
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return 0, errNoMount
	}
	return stat.Mnt_id, nil
}
