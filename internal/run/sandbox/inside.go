package sandbox

import (
	"os"
	"strings"
)

// IsConfined reports whether the first process of this one's namespace is a stage. It is for
// messages only, since a command can make a namespace of its own.
func IsConfined() bool {
	first, _ := os.ReadFile("/proc/1/cmdline") // Outside a sandbox it may be hidden.
	return strings.HasPrefix(string(first), stageName+"\x00")
}
