package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file gives a confined command its /dev and /proc.

// cloneDevices returns the devices that the command may use, by their paths inside.
// A device can be written through a read-only mount, but its mode cannot be changed.
func cloneDevices() (map[string]int, error) {
	sources := map[string]string{}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		sources["/dev/"+name] = "/dev/" + name
	}
	// The command gets a /dev/pts of its own, and programs find their terminal here.
	for fd := unix.Stderr; fd >= 0; fd-- {
		path, err := os.Readlink(descriptorPath(fd))
		if err == nil && term.IsTerminal(fd) {
			sources["/dev/console"] = path
		}
	}

	devices := map[string]int{}
	for inside, outside := range sources {
		tree, err := cloneTree(outside, readOnly|unix.MOUNT_ATTR_NOSUID)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		devices[inside] = tree
	}
	return devices, nil
}

var devLinks = map[string]string{
	"/dev/fd":     "/proc/self/fd",
	"/dev/stdin":  "/proc/self/fd/0",
	"/dev/stdout": "/proc/self/fd/1",
	"/dev/stderr": "/proc/self/fd/2",
	"/dev/ptmx":   "pts/ptmx",
}

func mountDev() error {
	devices, err := cloneDevices()
	if err != nil {
		return err
	}
	if err := makePath(inside("/dev/pts"), true); err != nil {
		return err
	}
	for path, tree := range devices {
		if err := attach(tree, inside(path)); err != nil {
			return err
		}
	}
	for path, target := range devLinks {
		if err := os.Symlink(target, inside(path)); err != nil {
			return err
		}
	}
	const options = "newinstance,ptmxmode=0666,mode=0620"
	return unix.Mount("devpts", inside("/dev/pts"), "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, options)
}

// mountProc shows only the namespace's own processes. The kernel allows that only while the
// machine's /proc is still there.
func mountProc() error {
	var outer unix.Statfs_t
	if err := unix.Statfs("/proc", &outer); err != nil {
		return err
	}
	flags := unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC | accessTimeFlags(&outer)
	if err := unix.Mount("proc", inside("/proc"), "proc", flags, ""); err != nil {
		return hint.Add(err,
			"a container that masks parts of /proc forbids this: "+
				"start it with --security-opt systempaths=unconfined; "+withoutConfinement)
	}
	return nil
}

// closeKernelSettings makes the namespace's own settings, and keeps the command from the machine's.
func (v *view) closeKernelSettings() error {
	if !v.plan.CgroupNamespaces {
		if err := os.WriteFile(maxCgroupNamespaces, []byte("0"), 0); err != nil {
			return err
		}
	}
	// The machine's root may change the kernel's settings even without capabilities.
	isMachinesRoot := unix.Access("/proc/sys/kernel/core_pattern", unix.W_OK) == nil
	if isMachinesRoot {
		if err := v.bounds.limitPIDs(); err != nil {
			return err
		}
	}
	if isMachinesRoot || os.Geteuid() == 0 {
		return sealKernelSettings()
	}
	return nil
}

// accessTimeFlags returns the flags with which a new mount records access times as another
// does. The kernel refuses a new /proc that differs in this from the machine's.
func accessTimeFlags(other *unix.Statfs_t) uintptr {
	var flags uintptr
	switch {
	case other.Flags&unix.ST_NOATIME != 0:
		flags = unix.MS_NOATIME
	case other.Flags&unix.ST_RELATIME == 0:
		flags = unix.MS_STRICTATIME
	}
	if other.Flags&unix.ST_NODIRATIME != 0 {
		flags |= unix.MS_NODIRATIME
	}
	return flags
}

// sealKernelSettings makes all of /proc read-only but the processes. The mounts that
// do so also keep the command from mounting another /proc.
func sealKernelSettings() error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		_, notANumber := strconv.Atoi(entry.Name())
		if notANumber == nil || entry.Type() == fs.ModeSymlink {
			continue
		}
		path := "/proc/" + entry.Name()
		tree, err := cloneTree(path, readOnly)
		if err == nil {
			err = attach(tree, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
