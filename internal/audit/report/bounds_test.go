package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

func TestSummaryShortensWhatItKeeps(t *testing.T) {
	long := func(letter string) string { return strings.Repeat(letter, 1000) }
	s := NewSummary()
	s.Add(&audit.Record{Event: audit.Close, ID: long("I"), Reason: policy.Reason(long("W")), Host: long("H"), Role: long("R")})
	s.Add(&audit.Record{Event: audit.Request, Decision: policy.Denied, Target: long("X")})
	var out bytes.Buffer
	if err := s.print(&printer{w: &out, format: JSON}, &audit.Reader{}); err != nil {
		t.Fatal(err)
	}
	// The host is both in a group and among the top hosts.
	for letter, want := range map[string]int{"I": 64, "W": 64, "R": 64, "X": 256, "H": 2 * 256} {
		if got := strings.Count(out.String(), letter); got != want {
			t.Errorf("kept %d of %s, want %d", got, letter, want)
		}
	}
}

func TestSuggestionKeepsFewEntries(t *testing.T) {
	s, err := newSuggestion()
	if err != nil {
		t.Fatal(err)
	}
	for i := range 3 * maxSuggestions {
		rec := denial(policy.NotAllowlisted, "a.test")
		rec.Role = fmt.Sprint("r", i)
		s.add(entryOf(rec))
	}
	kept := len(s.entries.items)
	if kept > maxSuggestions || int64(kept)+s.folded != 3*maxSuggestions {
		t.Errorf("kept %d entries, and folded %d", kept, s.folded)
	}
}

func TestSuggestionIgnoresOtherReasons(t *testing.T) {
	s, err := newSuggestion()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range ReasonNames() {
		suggested := []policy.Reason{policy.NotAllowlisted, policy.MethodNotAllowed, policy.PathNotAllowed}
		if reason := policy.Reason(name); !slices.Contains(suggested, reason) {
			s.add(entryOf(denial(reason, "denied.test")))
			s.add(entryOf(&audit.Record{Event: audit.Connect, Decision: policy.Failed, Reason: reason, Host: "failed.test"}))
			s.add(entryOf(&audit.Record{Event: audit.Connect, Decision: policy.Allowed, WouldDeny: reason, Host: "passed.test"}))
		}
	}
	if len(s.entries.items) > 0 || s.skipped > 0 {
		t.Errorf("suggested %d hosts, and left out %d records", len(s.entries.items), s.skipped)
	}
}
