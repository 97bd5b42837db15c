package sandbox

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock's interface that take work from the stage.
const (
	landlockSignals     = 6 // Linux 6.12 keeps signals within a domain.
	landlockUnixSockets = 9 // Linux 7.1 refuses the Unix sockets that were made outside it.
)

// landlockABI returns the version of Landlock's interface, or 0 if the kernel has it off.
func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// scopeSignals keeps the signals of this thread and its children among themselves.
func scopeSignals() error {
	return addLandlockLayer(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}, nil)
}

// scopeUnixSockets lets this thread and its children reach only the socket files that they bind.
func scopeUnixSockets() error {
	// A layer that handles any right to files also refuses moves between folders, unless it grants them.
	const move = unix.LANDLOCK_ACCESS_FS_REFER
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX | move}
	return addLandlockLayer(handled, map[string]uint64{"/": move})
}

// addLandlockLayer takes the handled rights from this thread, except those granted beneath a path.
func addLandlockLayer(handled unix.LandlockRulesetAttr, granted map[string]uint64) error {
	ruleset, _, errno := unix.Syscall(
		unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for path, rights := range granted {
		if err := grantBeneath(ruleset, path, rights); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func grantBeneath(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
