package cli

import (
	"context"
	"os"
	"runtime"
	"syscall"
	"time"
)

const (
	period = time.Second
	// The shares of the cores in use at which their number doubles and halves.
	busy, calm = 0.9, 0.3
)

// TuneCores runs the process on as few cores as its load needs, up to Go's own
// choice at the start, until ctx ends. It leaves a GOMAXPROCS that is set alone.
//
// With a core to spare, Go wakes a second thread for nearly every event. A proxy
// that mostly waits, as a sidecar does, spends a quarter of its CPU on that.
func TuneCores(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	most, n := runtime.GOMAXPROCS(1), 1
	tick := time.NewTicker(period)
	defer tick.Stop()
	for since, spent := time.Now(), cpuTime(); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		now, total := time.Now(), cpuTime()
		n = next(n, most, float64(total-spent)/float64(now.Sub(since)))
		runtime.GOMAXPROCS(n) // costs nothing unless it changes
		since, spent = now, total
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
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only on a bad argument
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
