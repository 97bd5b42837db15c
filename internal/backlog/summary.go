package backlog

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const reviewWarning = `> **Review before you merge. Do not auto-merge.** An agent wrote these titles and briefs after
> reading untrusted pages. Only the URLs were checked: no program can tell a headline from a prompt
> injection. What stops one is that agents treat this text as data, and that a person reads it first.
`

// maxSummaryBytes leaves room in a pull request's body, which GitHub limits.
const maxSummaryBytes = 60_000

// A level says how much detail a summary shows.
type level struct {
	described []Outcome // Lines with another outcome are listed by number.
	textBytes int       // of each brief, URL and other note
	numbers   int       // in each list of lines
}

const unlimited = math.MaxInt

var outcomes = []Outcome{Added, Rejected, Duplicate, OverCap}

// levels go from the fullest to one that fits whatever the proposals are.
var levels = []level{
	{described: outcomes, textBytes: unlimited, numbers: unlimited},
	{described: []Outcome{Added}, textBytes: unlimited, numbers: unlimited},
	{described: []Outcome{Added}, textBytes: 4000, numbers: unlimited},
	{described: []Outcome{Added}, textBytes: 300, numbers: unlimited},
	{described: []Outcome{Added}, textBytes: 300, numbers: 100},
	{numbers: unlimited},
	{numbers: 100},
}

// markdown returns Markdown that accounts for every proposal. All text from
// outside is in code spans.
func (plan *Plan) markdown(applied bool) string {
	var text string
	for _, l := range levels {
		text = plan.summary(applied, l)
		if len(text) <= maxSummaryBytes {
			break
		}
	}
	return text
}

func (plan *Plan) summary(applied bool, l level) string {
	var b strings.Builder
	b.WriteString("## Wire backlog\n\n" + reviewWarning + "\n")
	var counts []string
	for _, o := range outcomes {
		counts = append(counts, fmt.Sprintf("%d %s", len(plan.With(o)), o))
	}
	fmt.Fprintf(&b, "Lines read: %d (%s). The cap is %d.\n",
		len(plan.Proposals), strings.Join(counts, ", "), plan.Cap)
	if !applied {
		b.WriteString("\nThis was a dry run: the backlog is unchanged.\n")
	}
	if l.textBytes != unlimited {
		b.WriteString("\nThis summary is shortened to fit. Read the whole entries in the diff.\n")
	}
	for _, o := range outcomes {
		group := plan.With(o)
		if len(group) > 0 {
			fmt.Fprintf(&b, "\n### %s%s\n\n", strings.ToUpper(string(o[:1])), o[1:])
		}
		if !slices.Contains(l.described, o) {
			b.WriteString(lineNumbers(group, l.numbers))
			continue
		}
		for _, p := range group {
			if b.Len() > maxSummaryBytes {
				break // This level will not be used.
			}
			b.WriteString(p.summary(l.textBytes))
		}
	}
	return b.String()
}

// lineNumbers lists proposals by line only, and rejected ones by reason.
func lineNumbers(group []*Proposal, limit int) string {
	lines := map[string][]string{}
	for _, p := range group {
		label := "Lines"
		if p.Refusal != nil {
			label = "**" + string(p.Refusal.Reason) + "**: lines"
		}
		lines[label] = append(lines[label], strconv.Itoa(p.Line))
	}
	text := ""
	for _, label := range slices.Sorted(maps.Keys(lines)) {
		numbers := lines[label]
		text += "- " + label + " " + strings.Join(numbers[:min(len(numbers), limit)], ", ")
		if len(numbers) > limit {
			text += fmt.Sprintf(" and %d more", len(numbers)-limit)
		}
		text += "\n"
	}
	return text
}

func (p *Proposal) summary(textBytes int) string {
	text := fmt.Sprintf("- Line %d", p.Line)
	if p.Title != "" {
		text += ": " + safetext.Code(cut(p.Title, maxTitle))
	}
	note := func(label, value string) {
		if len(value) > textBytes {
			value = safetext.Cut(value, textBytes) + "…"
		}
		text += "\n  - " + label + " " + safetext.Code(value)
	}
	switch p.Outcome {
	case Added:
		note(p.ID+", "+p.priority()+", from", p.URL)
		if p.FoundOn != "" {
			note("Found on", p.FoundOn)
		}
		note("Brief:", p.Brief)
		if p.SourceTitle != "" {
			note("Source title:", p.SourceTitle)
		}
		if len(p.Record.Resolved) == 0 {
			text += "\n  - Its host was not resolved, so its addresses were not checked."
		}
	case Duplicate:
		note("Repeats", p.DuplicateOf)
	case Rejected:
		note("**"+string(p.Refusal.Reason)+"**:", p.Refusal.Detail)
		if p.URL != "" {
			note("URL:", audit.Redact(p.URL))
		}
	}
	return text + "\n"
}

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
	added := plan.With(Added)
	mode := "dry-run"
	if applied {
		mode = "APPLY"
	}
	var b strings.Builder
	say := func(format string, args ...any) { b.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n") }
	say("[wire-backlog] mode=%s  proposals=%d  new=%d (cap %d)  skipped=%d",
		mode, plan.distinct, len(added), plan.Cap, plan.distinct-len(added))
	if len(plan.skipped) > 0 {
		var counts []string
		for _, kind := range plan.skipOrder {
			counts = append(counts, fmt.Sprintf("%s=%d", kind, plan.skipped[kind]))
		}
		say("  skipped: %s", strings.Join(counts, "  "))
	}
	for _, p := range added {
		say("  + %s %s  <- %s  [%s, fp %s]", p.ID, p.Title, p.URL, p.priority(), fingerprint(p.Title))
	}
	if !applied && len(added) > 0 {
		say("")
		for _, line := range block(added, "  ") {
			say("%s", line)
		}
	}
	return b.String()
}
