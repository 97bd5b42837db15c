package soak

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A ledger is what the log holds.
type ledger struct {
	decisions, allows map[string]int // by host
	unclosed          map[string]int // by id
	summaries         map[string]int
	counted           int // the attempts that have no record of their own
	broken            int // lines
}

// readLedger also requires an allow for each tunnel that the origin had bytes from.
func (s *testbed) readLedger(t *testing.T) ledger {
	t.Helper()
	l := ledger{decisions: map[string]int{}, allows: map[string]int{}, unclosed: map[string]int{}, summaries: map[string]int{}}
	for line := range strings.Lines(rig.ReadFile(t, s.log)) {
		var r rig.Record
		if json.Unmarshal([]byte(line), &r) != nil {
			l.broken++
			continue
		}
		if r.Event == "counted" {
			l.counted += r.Count
			l.summaries["connect "+r.Decision+" "+r.Reason] += r.Count
			continue
		}
		host, _, _ := strings.Cut(cmp.Or(r.Host, r.Target), ":")
		if l.summaries[r.Summary()]++; r.Event == "close" {
			l.unclosed[r.ID]--
			continue
		}
		if l.decisions[host]++; r.Decision == "allow" {
			l.allows[host]++
			l.unclosed[r.ID]++
		}
	}
	seen := 0
	for host := range s.origin.seen.Range {
		if seen++; l.allows[host.(string)] != 1 {
			t.Fatalf("the origin had bytes for %q, which has %d allows", host, l.allows[host.(string)])
		}
	}
	t.Logf("the origin had bytes from %d tunnels; the log has %d broken lines and %v", seen, l.broken, l.summaries)
	return l
}

// wantBalance requires of a stopped proxy that each attempt has one decision or was
// counted, and that each allow has one close.
func (s *testbed) wantBalance(t *testing.T, mayBeBroken int) ledger {
	t.Helper()
	l := s.readLedger(t)
	unlogged := 0
	for host, n := range s.asked {
		if l.decisions[host] > n {
			t.Fatalf("%s has %d decisions, want %d", host, l.decisions[host], n)
		}
		unlogged += n - l.decisions[host]
	}
	if unlogged != l.counted {
		t.Fatalf("%d attempts have no decision, and %d were counted", unlogged, l.counted)
	}
	for host := range l.decisions {
		if _, asked := s.asked[host]; !asked {
			t.Fatalf("%q has a decision, but nobody asked for it", host)
		}
	}
	for id, n := range l.unclosed {
		if n != 0 {
			t.Fatalf("%s has %d more allows than closes", id, n)
		}
	}
	if l.broken > mayBeBroken {
		t.Errorf("the log has %d broken lines", l.broken)
	}
	return l
}
