package report

import (
	"slices"
	"strconv"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxVisits    = 1000
	maxVisitRows = 50
)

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

// visits lists the pages that links admitted.
type visits struct {
	pages tally[visitKey, visit]
	total int64
	// anyUnfinished says that the origin or a limit ended a page's reply.
	anyUnfinished bool
}

func visitKeyOf(rec *audit.Record) visitKey {
	return visitKey{URL: pageURL(rec), Role: clip(rec.Role, maxWordBytes)}
}

func (v *visits) addRequest(rec *audit.Record) {
	v.total++
	page := v.pages.add(visitKeyOf(rec), 1)
	page.see(rec)
	if page.ID == clip(rec.ID, maxWordBytes) {
		page.Distance = *rec.Distance
		page.Status = 0
		page.Links = 0
	}
}

// addAnswer takes a close or a links event, if it is of a page's latest request.
func (v *visits) addAnswer(rec *audit.Record) {
	if v.total == 0 {
		return
	}
	found := v.pages.index[visitKeyOf(rec)]
	if found == nil || found.value.ID != rec.ID {
		return
	}
	if rec.Event == audit.Links {
		found.value.Links = len(rec.Links)
	} else {
		found.value.Status = rec.Status
	}
	if rec.Reason == policy.LimitExceeded || rec.Reason == policy.ConnectFailed {
		v.anyUnfinished = true
	}
}

// list returns the pages in the order in which they were first read.
func (v *visits) list() (pages []visit) {
	for _, it := range v.pages.items {
		page := it.value
		page.visitKey = it.key
		page.Count = it.weight
		pages = append(pages, page)
	}
	slices.SortStableFunc(pages, func(a, b visit) int { return a.First.Compare(b.First.Time) })
	return pages
}

func (v *visits) print(p *page) {
	if v.total == 0 {
		return
	}
	pages := v.list()
	left := v.total
	var rows []row
	for _, page := range pages[:min(len(pages), maxVisitRows)] {
		status := "-"
		if page.Status != 0 {
			status = strconv.Itoa(page.Status)
		}
		rows = append(rows, row{cells: []cell{
			number(page.Count), number(int64(page.Distance)), plain(status),
			number(int64(page.Links)), logged(page.Role), logged(page.ID), logged(page.URL),
		}})
		left -= page.Count
	}
	p.heading("Pages read")
	p.table([]string{"Count", "Distance", "Status", "Links", "Role", "Last id", "URL"}, rows)
	if left > 0 {
		p.say("%d more fetches are not shown. JSON lists up to %d pages.", left, maxVisits)
	}
}
