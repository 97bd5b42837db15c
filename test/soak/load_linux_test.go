package soak

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A load is a steady stream of tunnels, and of some refusals.
type load struct {
	stopped atomic.Bool
	workers sync.WaitGroup

	mu       sync.Mutex
	outcomes map[outcome]int
}

func (s *testbed) startLoad(t *testing.T, workers int, pause time.Duration) *load {
	l := &load{outcomes: map[outcome]int{}}
	deadline := time.Now().Add(5 * time.Minute)
	for range workers {
		l.workers.Go(func() {
			for i := 0; i < 50_000 && !l.stopped.Load() && time.Now().Before(deadline); i++ {
				host := s.name('n')
				if i%4 == 3 {
					host += ".unlisted.test"
				}
				o := s.ping(host)
				l.mu.Lock()
				l.outcomes[o]++
				l.mu.Unlock()
				time.Sleep(pause)
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.workers.Wait()
}

func (l *load) count(o outcome) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcomes[o]
}

// await waits for n more attempts to end in o.
func (l *load) await(t *testing.T, n int, o outcome) {
	t.Helper()
	n += l.count(o)
	rig.Eventually(t, "attempts to end as "+string(o), func() bool { return l.count(o) >= n })
}

// hold opens n tunnels and leaves them open.
func (s *testbed) hold(t *testing.T, n int) []net.Conn {
	t.Helper()
	conns := make([]net.Conn, n)
	each(t, n, func(i int) {
		host := s.name('n')
		want(t, host, served, s.connect(host, s.origin.port, func(conn net.Conn) outcome {
			conns[i] = conn
			t.Cleanup(func() { conn.Close() })
			return exchange(conn, s.helloFor(host), serverHello)
		}))
	})
	return conns
}

func wantEchoes(t *testing.T, conns []net.Conn, data string) {
	t.Helper()
	each(t, len(conns), func(i int) {
		own := conns[i].LocalAddr().String() + data
		want(t, "an open tunnel", served, exchange(conns[i], own, own))
	})
}

func closeAll(conns []net.Conn) {
	for _, conn := range conns {
		conn.Close()
	}
}

// wantFetches requires n fetches in a row, and reports their times without judging them.
func (s *testbed) wantFetches(t *testing.T, n int) {
	t.Helper()
	var times []time.Duration
	for deadline := time.Now().Add(5 * time.Minute); len(times) < n; {
		start := time.Now()
		if o := s.fetch(s.name('n')); o != served || start.After(deadline) {
			t.Fatalf("fetch %d: %s", len(times), o)
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	t.Logf("%d fetches: median %v, slowest %v", n, times[n/2], times[n-1])
}

func want(t *testing.T, what string, want, got outcome) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %q, want %q", what, got, want)
	}
}
