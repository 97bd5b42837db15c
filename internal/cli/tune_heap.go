package cli

import (
	"os"
	"runtime/debug"
)

// ballast counts as live heap, but is never touched and so takes no memory.
var ballast []byte

// TuneHeap lets garbage reach 6 MiB plus a quarter of the live heap, unless GOGC or
// GOMEMLIMIT is set. Go's default collects a small heap every few hundred
// tunnels, and lets a large one double.
func TuneHeap() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && ballast == nil {
		ballast = make([]byte, 24<<20)
		debug.SetGCPercent(25)
	}
}
