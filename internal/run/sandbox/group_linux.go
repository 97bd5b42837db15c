package sandbox

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// outside is the number of any process group or session that was made outside the namespace.
// The command starts in the wrapper's group, as it must for terminals to work.
const outside = 0

// killGroup carries out kill(0, signal), and spares the group's members outside the namespace.
func killGroup(c *call) error {
	group, err := unix.Getpgid(int(c.thread))
	if err != nil {
		return err
	}
	if group != outside {
		return errProceed // Nobody can move back into a group that has no number.
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	signal := unix.Signal(int32(c.args[1]))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if group, err := unix.Getpgid(pid); err != nil || group != outside {
			continue
		}
		if err := unix.Kill(pid, signal); errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}
