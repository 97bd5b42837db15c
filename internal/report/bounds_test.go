package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

func TestSummaryShortensWhatItKeeps(t *testing.T) {
	long := func(letter string) string { return strings.Repeat(letter, 1000) }
	s := NewSummary()
	s.Add(&audit.Record{Event: audit.Close, ID: long("I"), Reason: policy.Reason(long("W")), Host: long("H"), Role: long("R")})
	s.Add(&audit.Record{Event: audit.Request, Decision: audit.Deny, Target: long("X")})
	var out bytes.Buffer
	if err := s.Print(Output{W: &out, Format: JSON}, &Reader{}); err != nil {
		t.Fatal(err)
	}
	// The host is both in a group and among the top hosts.
	for letter, want := range map[string]int{"I": 64, "W": 64, "R": 64, "X": 256, "H": 2 * 256} {
		if got := strings.Count(out.String(), letter); got != want {
			t.Errorf("kept %d of %s, want %d", got, letter, want)
		}
	}
}

func TestSuggestionKeepsFewRoles(t *testing.T) {
	s, err := NewSuggestion()
	if err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		rec := denial(policy.NotAllowlisted, "a.test")
		rec.Role = fmt.Sprint("r", i/2)
		s.Take(Entry{Record: rec})
	}
	var out bytes.Buffer
	if err := s.Print(Output{W: &out}, nil); err != nil || !strings.HasSuffix(out.String(), "# 100 times, by r0, r1, r2, r3, r4 and others\n") {
		t.Errorf("%v\n%s", err, &out)
	}
	if kept := len(s.hosts.items[0].value); kept > maxRolesNamed+1 {
		t.Errorf("kept %d roles", kept)
	}
}

func TestSuggestionIgnoresOtherReasons(t *testing.T) {
	s, err := NewSuggestion()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range ReasonNames() {
		if reason := policy.Reason(name); reason != policy.NotAllowlisted {
			s.Take(Entry{Record: denial(reason, "denied.test")})
			s.Take(Entry{Record: &audit.Record{Event: audit.Connect, Decision: audit.Error, Reason: reason, Host: "failed.test"}})
			s.Take(Entry{Record: &audit.Record{Event: audit.Connect, Decision: audit.Allow, WouldDeny: reason, Host: "passed.test"}})
		}
	}
	if len(s.hosts.items) > 0 || s.skipped > 0 {
		t.Errorf("suggested %d hosts, and left out %d records", len(s.hosts.items), s.skipped)
	}
}
