package rig

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Record is a line of the audit log. It does not share the product's type,
// so that renaming a field there fails the tests.
type Record struct {
	V          int       `json:"v"`
	Time       time.Time `json:"ts"`
	ID         string    `json:"id"`
	Event      string    `json:"event"`
	Decision   string    `json:"decision"`
	Reason     string    `json:"reason"`
	WouldDeny  string    `json:"would_deny"`
	Client     string    `json:"client"`
	Role       string    `json:"role"`
	Host       string    `json:"host"`
	Port       int       `json:"port"`
	Method     string    `json:"method"`
	Path       string    `json:"path"`
	Target     string    `json:"target"`
	Rule       string    `json:"rule"`
	Source     string    `json:"source"`
	Trust      string    `json:"trust"`
	Resolved   []string  `json:"resolved"`
	Pinned     string    `json:"pinned"`
	SNI        string    `json:"sni"`
	ECH        bool      `json:"ech"`
	Tunnel     string    `json:"tunnel"`
	Status     int       `json:"status"`
	BytesUp    int       `json:"bytes_up"`
	BytesDown  int       `json:"bytes_down"`
	DurationMS *float64  `json:"duration_ms"`
	Count      int       `json:"count"`
	Policy     string    `json:"policy"`
	Detail     string    `json:"detail"`
	Secret     string    `json:"secret"`
	Operations []string  `json:"operations"`
	Distance   *int      `json:"distance"`
	LinkedFrom string    `json:"linked_from"`
	Links      []string  `json:"links"`
}

// Summary returns those of the event, decision and reason that are set, like
// "connect deny loopback" or "close idle".
func (r Record) Summary() string {
	return strings.Join(strings.Fields(r.Event+" "+r.Decision+" "+r.Reason), " ")
}

// ParseRecords reads the complete lines of a log. One that is no record fails the test.
func ParseRecords(t testing.TB, log string) []Record {
	t.Helper()
	var records []Record
	for line := range strings.Lines(log[:strings.LastIndexByte(log, '\n')+1]) {
		var r Record
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.V != 1 || r.Time.IsZero() || r.ID == "" || r.Event == "" {
			t.Fatalf("not a record (%v): %.500s", err, line)
		}
		records = append(records, r)
	}
	return records
}

// ReadRecords is [ParseRecords] for a file.
func ReadRecords(t testing.TB, path string) []Record {
	t.Helper()
	return ParseRecords(t, ReadFile(t, path))
}

// WantRecords stops the test unless the records have exactly these summaries, in order.
func WantRecords(t testing.TB, records []Record, want ...string) {
	t.Helper()
	var got []string
	for _, r := range records {
		got = append(got, r.Summary())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("records = %q, want %q", got, want)
	}
}
