package report

import (
	"maps"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A client that ignores the proxy looks a name up, and then connects. If the name is refused, each
// step has a record. The summary counts that as one refusal: the connection's, which says more.

// A lookup past either of these limits counts at once.
const (
	maxHeldLookups = 1000
	maxLookupBytes = 2048
)

// holdLookup keeps a refused lookup back until its connection comes, and reports whether it has.
func (s *Summary) holdLookup(e entry) bool {
	held := s.lookups[e.Host]
	if !e.IsLookup() {
		if held != nil && e.Decision == policy.Denied {
			delete(s.lookups, e.Host)
			s.count(entry{Entry: audit.Entry{Record: held}, answered: true})
		}
		return false
	}
	hasRoom := len(s.lookups) < maxHeldLookups && len(e.Raw) <= maxLookupBytes
	if held != nil || isCount(e.Record) || !hasRoom {
		return false
	}
	s.lookups[e.Host] = new(*e.Record)
	return true
}

// countLookups counts the lookups that no connection has followed. It comes before the summary is read.
func (s *Summary) countLookups() {
	for _, host := range slices.Sorted(maps.Keys(s.lookups)) {
		s.count(entry{Entry: audit.Entry{Record: s.lookups[host]}})
	}
	clear(s.lookups)
}
