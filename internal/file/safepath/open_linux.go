package safepath

import "golang.org/x/sys/unix"

// searchOnly opens a folder without needing the right to list it.
const searchOnly = unix.O_PATH
