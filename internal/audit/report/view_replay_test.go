package report

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A host is a slice of its URL, and would keep all of that alive.
func TestReplayKeepsNoPath(t *testing.T) {
	const hosts, pathBytes = 500, 40 << 10
	live := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	r, path, before := newReplay(&policy.Policy{}), strings.Repeat("/", pathBytes), live()
	for i := range hosts {
		r.add(entryOf(&audit.Record{Event: audit.Request, Decision: policy.Allowed, Host: fmt.Sprintf("h%d.test", i), Path: path}))
	}
	if kept := live() - before; r.flips() != hosts || kept > hosts*pathBytes/4 {
		t.Errorf("%d flips keep %d bytes", r.flips(), kept)
	}
}
