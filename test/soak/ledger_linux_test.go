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
	broken            int // lines
}

// readLedger also requires an allow for each tunnel that the origin had bytes from.
func (s *scene) readLedger(t *testing.T) ledger {
	t.Helper()
	l := ledger{decisions: map[string]int{}, allows: map[string]int{}, unclosed: map[string]int{}, summaries: map[string]int{}}
	for line := range strings.Lines(rig.ReadFile(t, s.log)) {
		var r rig.Record
		if json.Unmarshal([]byte(line), &r) != nil {
			l.broken++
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

// wantBalance requires of a stopped proxy one decision for each attempt, and one close for each allow.
func (s *scene) wantBalance(t *testing.T, mayBeBroken int) ledger {
	t.Helper()
	l := s.readLedger(t)
	for host, n := range s.asked {
		if l.decisions[host] != n {
			t.Fatalf("%s has %d decisions, want %d", host, l.decisions[host], n)
		}
	}
	for id, n := range l.unclosed {
		if n != 0 {
			t.Fatalf("%s has %d more allows than closes", id, n)
		}
	}
	if len(l.decisions) != len(s.asked) || l.broken > mayBeBroken {
		t.Errorf("%d hosts were asked for; the log has %d, and %d broken lines", len(s.asked), len(l.decisions), l.broken)
	}
	return l
}
