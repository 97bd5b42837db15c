package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// scopeSignals keeps the signals of this thread and its children among themselves. It
// reports false before Linux 6.12, or if Landlock is off. The domain handles no right
// to files, since any such right forbids the mounts that bubblewrap needs.
func scopeSignals() bool {
	scope := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	ruleset, _, errno := unix.Syscall(
		unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&scope)), unsafe.Sizeof(scope), 0)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(ruleset))
	_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	return errno == 0
}
