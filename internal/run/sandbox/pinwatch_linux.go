package sandbox

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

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
	return hint.Add(fmt.Errorf("%s was replaced or moved from outside, which ended its protection", safetext.Line(path)),
		"check that the command has not changed it, and run again")
}

// mountAt returns the id of the mount that starts exactly at path.
func mountAt(path string) (id uint64, found bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id, err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
