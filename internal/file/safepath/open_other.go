//go:build !linux

package safepath

import "golang.org/x/sys/unix"

// searchOnly is the least with which a folder can be opened here.
const searchOnly = unix.O_RDONLY
