package soak

import (
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func (s *testbed) awaitReadiness(t *testing.T, want int) {
	t.Helper()
	rig.Eventually(t, "/readyz to give "+strconv.Itoa(want), func() bool { got, _ := s.Admin(t, "/readyz"); return got == want })
}

type usage struct{ goroutines, descriptors, tunnels, stale, collections, heapGoal, resident int }

func (s *testbed) usage(t *testing.T) usage {
	t.Helper()
	_, page := s.Admin(t, "/metrics")
	metric := func(name string) int {
		_, rest, _ := strings.Cut(page, "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return int(value)
	}
	return usage{
		metric("go_goroutines"), metric("process_open_fds"), metric("fetchgate_open_tunnels"), metric("fetchgate_policy_stale"),
		metric("go_gc_duration_seconds_count"), metric("go_memstats_next_gc_bytes"), metric("process_resident_memory_bytes"),
	}
}

// atRest returns the usage of a proxy that has no client. A scrape's own
// goroutines come and go, so their number is the usual one.
func (s *testbed) atRest(t *testing.T) (u usage) {
	t.Helper()
	most, seen := 0, map[[2]int]int{}
	for range 15 {
		now := s.usage(t)
		key := [2]int{now.goroutines, now.descriptors}
		if seen[key]++; seen[key] > most {
			u, most = now, seen[key]
		}
	}
	return u
}

// settle waits until the proxy holds no more than it did before.
func (s *testbed) settle(t *testing.T, before usage) {
	t.Helper()
	var now usage
	defer func() {
		t.Logf("goroutines %d -> %d, descriptors %d -> %d", before.goroutines, now.goroutines, before.descriptors, now.descriptors)
	}()
	rig.Eventually(t, "the proxy to come to rest", func() bool {
		now = s.usage(t)
		return now.goroutines <= before.goroutines && now.descriptors <= before.descriptors && now.tunnels == 0 && now.stale == 0
	})
}

// The collector's goal is what is live, tune's ballast included, times this growth.
const heapGrowth, ballastBytes = 1.5, 16 << 20

// liveHeap scrapes until the garbage of that has caused three collections, which
// empty the pools.
func (s *testbed) liveHeap(t *testing.T) int {
	t.Helper()
	now := s.usage(t)
	enough := now.collections + 3
	rig.Eventually(t, "garbage collections", func() bool { now = s.usage(t); return now.collections >= enough })
	return int(float64(now.heapGoal)/heapGrowth) - ballastBytes
}
