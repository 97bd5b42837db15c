//go:build !linux

package sandbox

import (
	"errors"
	"os"
	"syscall"
)

// Only on Linux is a command confined.

func readStatus(*os.File) (syscall.WaitStatus, error) { return 0, errors.ErrUnsupported }

func reclaimTerminal() {}
