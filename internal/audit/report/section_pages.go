package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxVisits       = 1000
	maxVisitRows    = 50
	maxPageURLBytes = 512
)

// unfinishedPageHint names the bounds, since a client whose reply breaks off is not told them.
const unfinishedPageHint = "A page did not arrive whole, and `audit --id` says why. A reply under " +
	"`links` ends at 64 MiB or 30 s. Give a host of larger or slower ones an entry without `links`."

type visitKey struct {
	URL  string `json:"url"`
	Role string `json:"role"`
}

// A visit is a page that was read, as its latest request found it.
type visit struct {
	visitKey
	Count    int64 `json:"count"`
	Distance int   `json:"distance"`
	Status   int   `json:"status,omitempty"`
	Links    int   `json:"links"`
	sighting
}

// pages is the section on the pages that links admitted.
type pages struct {
	visits tally[visitKey, visit]
	total  int64
	// anyUnfinished says that the origin or a limit ended a page's reply.
	anyUnfinished bool
}

func newPages() pages { return pages{visits: tally[visitKey, visit]{limit: maxVisits}} }

func (s *pages) add(e entry) {
	switch {
	case !e.IsDecision():
		s.addAnswer(e.Record)
	case admittedByLinks(e.Record):
		s.addRequest(e.Record)
	}
}

// pageURL returns a request's URL, of which the log has all but the query.
func pageURL(rec *audit.Record) string {
	url := "https://" + rec.Host
	if rec.Port != httpsPort && rec.Port != 0 {
		url += fmt.Sprintf(":%d", rec.Port)
	}
	return clip(url+rec.Path, maxPageURLBytes)
}

func visitKeyOf(rec *audit.Record) visitKey {
	return visitKey{URL: pageURL(rec), Role: clip(rec.Role, maxWordBytes)}
}

func (s *pages) addRequest(rec *audit.Record) {
	s.total++
	page := s.visits.add(visitKeyOf(rec), 1)
	page.see(rec)
	if page.isOf(rec) {
		page.Distance = *rec.Distance
		page.Status = 0
		page.Links = 0
	}
}

// addAnswer takes a close or a links event, if it is of a page's latest request.
func (s *pages) addAnswer(rec *audit.Record) {
	if s.total == 0 {
		return
	}
	found := s.visits.index[visitKeyOf(rec)]
	if found == nil || found.value.ID != rec.ID {
		return
	}
	if rec.Event == audit.Links {
		found.value.Links = len(rec.Links)
	} else {
		found.value.Status = rec.Status
	}
	if rec.Reason == policy.LimitExceeded || rec.Reason == policy.ConnectFailed {
		s.anyUnfinished = true
	}
}

// list returns the pages in the order in which they were first read.
func (s *pages) list() (visits []visit) {
	for _, it := range s.visits.items {
		page := it.value
		page.visitKey = it.key
		page.Count = it.weight
		visits = append(visits, page)
	}
	slices.SortStableFunc(visits, func(a, b visit) int { return a.First.Compare(b.First.Time) })
	return visits
}

func (s *pages) asJSON() []jsonList {
	if s.total == 0 {
		return nil
	}
	return []jsonList{listOf("pages", s.list())}
}

func (s *pages) print(p *printer, _ *audit.Reader) {
	t := newTable("Pages read", "Count", "Distance", "Status", "Links", "Role", "Last id", "URL")
	left := s.total
	for _, page := range firstOf(s.list(), maxVisitRows) {
		status := "-"
		if page.Status != 0 {
			status = strconv.Itoa(page.Status)
		}
		t.add(number(page.Count), number(int64(page.Distance)), plain(status),
			number(int64(page.Links)), logged(page.Role), logged(page.ID), logged(page.URL))
		left -= page.Count
	}
	p.table(t)
	if left > 0 {
		p.say("%d more fetches are not shown. JSON lists up to %d pages.", left, maxVisits)
	}
}
