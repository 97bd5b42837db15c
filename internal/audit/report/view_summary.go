package report

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// A section is one part of the summary. It is given every record, keeps a bounded amount,
// and prints nothing if it has nothing to say.
type section interface {
	add(entry)
	print(*printer, *audit.Reader)
}

// A Summary is the report that audit prints by default. It is not safe for concurrent use.
//
// To add a section, write a section_NAME.go and list it here, in NewSummary and in asJSON.
type Summary struct {
	sections []section                // in the order in which they are printed
	lookups  map[string]*audit.Record // by host; they are not counted yet

	totals    totals
	refusals  refusals
	grants    grants
	timeline  timeline
	hosts     hosts
	hostPorts hostPorts
	published hostPorts
	pages     pages
}

// NewSummary returns an empty summary.
func NewSummary() *Summary {
	s := &Summary{hosts: newHosts(), hostPorts: newHostPorts(), published: newPublishedPorts(), pages: newPages()}
	s.lookups = map[string]*audit.Record{}
	s.refusals = newRefusals(&s.pages)
	s.sections = []section{&s.totals, &s.refusals, &s.grants, &s.timeline, &s.hosts, s.hostPorts, s.published, &s.pages}
	return s
}

// summaryHead holds the members of the summary's JSON that are not lists.
type summaryHead struct {
	totals
	Unreadable  int   `json:"unreadable"`
	HostsFolded bool  `json:"hosts_folded"`
	PagesRead   int64 `json:"pages_read,omitempty"`
}

func (s *Summary) asJSON(read *audit.Reader) (summaryHead, []jsonList) {
	s.countLookups()
	head := summaryHead{s.totals, read.Unreadable, s.hosts.traffic.folded, s.pages.total}
	return head, slices.Concat(
		s.refusals.asJSON(), s.timeline.asJSON(), s.hosts.asJSON(), s.pages.asJSON(), s.hostPorts.asJSON(),
		s.published.asJSON(), s.grants.asJSON())
}

func (s *Summary) add(e entry) {
	if !s.holdLookup(e) {
		s.count(e)
	}
}

func (s *Summary) count(e entry) {
	for _, section := range s.sections {
		section.add(e)
	}
}

func (s *Summary) print(p *printer, read *audit.Reader) error {
	if p.format == JSON {
		head, lists := s.asJSON(read)
		return printJSON(p.w, head, lists...)
	}
	s.countLookups()
	for _, section := range s.sections {
		section.print(p, read)
	}
	return nil
}

// Add counts a record, and does not keep it.
func (s *Summary) Add(rec *audit.Record) { s.add(entry{Entry: audit.Entry{Record: rec}}) }
