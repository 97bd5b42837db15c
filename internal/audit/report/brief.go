package report

import (
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// maxCures is how many different cures a group of refusals keeps.
const maxCures = 3

// A Brief is what run says at its end: the gravest refusals, each with what would allow it.
// It is not safe for concurrent use.
type Brief struct {
	summary *Summary
}

// NewBrief returns an empty brief for a proxy with the policy p. policyFile is "" if that was
// made of flags alone.
func NewBrief(p *policy.Policy, policyFile string) (*Brief, error) {
	d, err := newDrafter()
	b := &Brief{summary: NewSummary()}
	b.summary.refusals.adviser = &adviser{drafter: d, policy: p, policyFile: policyFile}
	return b, err
}

// Add counts a record, and does not keep it.
func (b *Brief) Add(rec *audit.Record) {
	if rec.Event == audit.Grant {
		b.summary.refusals.adviser.follow(rec)
	}
	b.summary.Add(rec)
}

// Lines returns the gravest n groups of denials, would-be denials, cuts and errors as plain
// lines, each followed by its indented advice. With none it returns nil.
func (b *Brief) Lines(n int) (lines []string) {
	s := b.summary
	s.countLookups()
	left := s.totals.Denied + s.totals.WouldDeny + s.totals.Cut + s.totals.Errors
	for _, g := range firstOf(s.refusals.sorted(), n) {
		line := fmt.Sprintf("%d x %s %s %s", g.Count, g.Kind, g.Reason, g.Host)
		if g.Role != "" {
			line += " (role " + g.Role + ")"
		}
		if g.Detail != "" {
			line += ": " + g.Detail
		}
		cures := s.refusals.adviser.curesLeft(g.groupValue)
		if len(cures) == 0 {
			line += " (granted since)"
		}
		lines = append(lines, safetext.Line(line))
		for _, advice := range adviceLines(cures) {
			lines = append(lines, "  "+safetext.Line(advice))
		}
		left -= g.Count
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", left))
	}
	if s.pages.anyUnfinished {
		lines = append(lines, "hint for links: "+unfinishedPageHint)
	}
	return lines
}

// adviceLines says once what several cures share.
func adviceLines(cures []cure) []string {
	var fixes, besides, cautions []string
	for _, c := range firstOf(cures, maxCures) {
		fixes = append(fixes, c.fix)
		besides = append(besides, c.beside, c.safer, c.reading, c.wider)
		if c.caution != "" {
			cautions = append(cautions, "think twice: "+c.caution)
		}
	}
	if len(cures) > maxCures {
		fixes = append(fixes, "there are more; fetchgate audit --suggest lists those in an --audit-log")
	}
	var lines []string
	for _, line := range slices.Concat(fixes, besides, cautions) {
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
