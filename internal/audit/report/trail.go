package report

import (
	"fmt"

	"github.com/fetchgate/fetchgate/internal/audit"
)

const (
	// maxRecentSteps is how many requests back a trail is sure to be found.
	maxRecentSteps = 20_000
	// maxTrailSteps is five links, and ten redirects to each page. It ends a forged loop.
	maxTrailSteps = 66
)

// A step is a request on the way from a start URL to another.
type step struct {
	ID       string `json:"id"`
	URL      string `json:"url,omitempty"`
	Distance *int   `json:"distance,omitempty"`
	Missing  bool   `json:"missing,omitempty"` // Its record was not found.

	from string
}

func stepOf(rec *audit.Record) step {
	return step{
		ID:       clip(rec.ID, maxWordBytes),
		URL:      pageURL(rec),
		Distance: rec.Distance,
		from:     clip(rec.LinkedFrom, maxWordBytes),
	}
}

// trails finds how requests were linked, in one pass over logs in any order.
type trails struct {
	recent map[string]step
	older  map[string]step
	needed map[string]step // the steps of the trails that were asked for
}

func newTrails() *trails {
	return &trails{recent: map[string]step{}, needed: map[string]step{}}
}

// observe remembers a request that may have taught a URL.
func (t *trails) observe(rec *audit.Record) {
	if !admittedByLinks(rec) {
		return
	}
	if len(t.recent) == maxRecentSteps {
		t.older = t.recent
		t.recent = map[string]step{}
	}
	s := stepOf(rec)
	t.recent[s.ID] = s
	if t.needed[s.ID].Missing {
		t.needed[s.ID] = s
		t.need(s.from)
	}
}

// need keeps a request and those that led to it, now or when they are observed.
func (t *trails) need(id string) {
	for id != "" && len(t.needed) < maxRecentSteps {
		if _, isKept := t.needed[id]; isKept {
			return
		}
		s := find(id, t.recent, t.older)
		t.needed[id] = s
		id = s.from
	}
}

func find(id string, places ...map[string]step) step {
	for _, place := range places {
		if s, found := place[id]; found {
			return s
		}
	}
	return step{ID: id, Missing: true}
}

// of returns the steps from a request back to its start URL, or nil if it has no distance.
func (t *trails) of(rec *audit.Record) []step {
	if rec.Distance == nil || !rec.IsDecision() {
		return nil
	}
	last := stepOf(rec)
	trail := []step{last}
	for last.from != "" && len(trail) < maxTrailSteps {
		last = find(last.from, t.needed)
		trail = append(trail, last)
	}
	return trail
}

func trailRows(trail []step) (rows []row) {
	for i, s := range trail {
		label := "linked from"
		switch {
		case i == 0:
			label = "trail"
		case !s.Missing && *s.Distance == *trail[i-1].Distance:
			label = "redirect from"
		}
		rows = append(rows, row{cells: []cell{plain(label), logged(s.describe())}})
	}
	return rows
}

func (s step) describe() string {
	switch {
	case s.Missing:
		return s.ID + ", which is not in this log, or too far back"
	case s.from == "" && *s.Distance == 0:
		return fmt.Sprintf("%s (start URL, id %s)", s.URL, s.ID)
	}
	return fmt.Sprintf("%s (distance %d, id %s)", s.URL, *s.Distance, s.ID)
}
