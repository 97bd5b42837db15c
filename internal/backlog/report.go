package backlog

import (
	"fmt"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Fate says what became of p, and why.
func (p *Proposal) Fate() string {
	switch p.Outcome {
	case Added:
		return "new, as " + p.ID
	case Duplicate:
		return "duplicate of " + p.DuplicateOf
	case OverCap:
		return string(OverCap)
	}
	return "rejected: " + p.Refusal.Error()
}

// Report returns the lines for standard output, in the form that pipelines know.
func (plan *Plan) Report(applied bool) string {
	added, valid := plan.With(Added), plan.distinct
	mode := "dry-run"
	if applied {
		mode = "APPLY"
	}
	lines := []string{fmt.Sprintf("[wire-backlog] mode=%s  proposals=%d  new=%d (cap %d)  skipped=%d", mode, valid, len(added), plan.Cap, valid-len(added))}
	if len(plan.skips) > 0 {
		var counts []string
		for _, s := range plan.skips {
			counts = append(counts, fmt.Sprintf("%s=%d", s.kind, s.count))
		}
		lines = append(lines, "  skipped: "+strings.Join(counts, "  "))
	}
	for _, p := range added {
		lines = append(lines, fmt.Sprintf("  + %s %s  <- %s  [%s, fp %s]", p.ID, p.Title, p.URL, p.priority(), fingerprint(p.Title)))
	}
	if !applied && len(added) > 0 {
		lines = append(append(lines, ""), block(added, "  ")...)
	}
	for i := range lines {
		lines[i] = safetext.Line(lines[i])
	}
	return strings.Join(lines, "\n") + "\n"
}
