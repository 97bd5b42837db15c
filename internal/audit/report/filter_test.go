package report

import (
	"testing"
	"time"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m": "2026-03-10 10:30:00", "7d": "2026-03-03 12:00:00", "2026-01-31": "2026-01-31 00:00:00",
		"2026-01-31 15:04:05": "2026-01-31 15:04:05", "2026-01-31T15:04:05.5+02:00": "2026-01-31 13:04:05",
		"-1h": "-", "5": "-", "yesterday": "-",
	} {
		if got, err := ParseSince(text, now); (stamp{got}).String() != want || (err != nil) != (want == "-") {
			t.Errorf("%s: got %v, %v; want %s", text, got, err, want)
		}
	}
}
