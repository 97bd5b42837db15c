package sandbox

import (
	"os"
	"regexp"
	"strconv"
)

var parentLine = regexp.MustCompile(`(?m)^PPid:\s*(\d+)$`)

// AncestorArguments returns the command lines of the processes that started this one,
// which a command can read too. Without /proc it returns none.
func AncestorArguments() (lines []string) {
	for pid := strconv.Itoa(os.Getppid()); pid != "0"; {
		// A process that cannot be read here is hidden from the command as well.
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		lines = append(lines, string(line))
		parent := parentLine.FindSubmatch(status)
		if parent == nil {
			break
		}
		pid = string(parent[1])
	}
	return lines
}
