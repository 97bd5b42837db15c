package relay

import "golang.org/x/sys/unix"

func hasUnread(fd int) bool { return hasQueued(fd, unix.SIOCINQ) }
func hasUnsent(fd int) bool { return hasQueued(fd, unix.SIOCOUTQ) }

func hasQueued(fd int, queue uint) bool {
	n, err := unix.IoctlGetUint32(fd, queue)
	return err == nil && n > 0
}
