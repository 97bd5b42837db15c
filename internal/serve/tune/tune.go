// Package tune fits the Go runtime's settings to a proxy that mostly waits.
package tune

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	period = time.Second
	// The shares of the cores in use at which their number doubles and halves.
	busy = 0.9
	calm = 0.3
)

// Cores runs the process on as few cores as its load needs, up to Go's own
// choice at the start, until ctx ends. It leaves a GOMAXPROCS that is set alone.
//
// With a core to spare, Go wakes a second thread for nearly every event. A proxy
// that mostly waits, as a sidecar does, spends a quarter of its CPU on that.
func Cores(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	cores := 1
	most := runtime.GOMAXPROCS(cores)
	tick := time.NewTicker(period)
	defer tick.Stop()
	since := time.Now()
	spent := cpuTime()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		now := time.Now()
		total := cpuTime()
		cores = next(cores, most, float64(total-spent)/float64(now.Sub(since)))
		runtime.GOMAXPROCS(cores) // It costs nothing unless the number changes.
		since = now
		spent = total
	}
}

// next returns the cores to allow, given how many were used of the n allowed.
func next(n, most int, used float64) int {
	switch {
	case used >= busy*float64(n):
		return min(2*n, most)
	case used < calm*float64(n):
		return (n + 1) / 2
	}
	return n
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // It fails only on a bad argument.
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// ballast counts as live heap, but is never touched and so takes no memory.
var ballast []byte

// Heap lets garbage reach 6 MiB plus a quarter of the live heap, unless GOGC or
// GOMEMLIMIT is set. Go's default collects a small heap every few hundred
// tunnels, and lets a large one double.
func Heap() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && ballast == nil {
		ballast = make([]byte, 24<<20)
		debug.SetGCPercent(25)
	}
}
