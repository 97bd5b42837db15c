package backlog

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/policy"
)

func TestSummaryAlwaysFits(t *testing.T) {
	reasons := report.ReasonNames()
	for _, letter := range []string{"风", "`", "\U000e0001"} {
		title := strings.Repeat(letter, maxTitle)
		brief := strings.Repeat(letter, maxBrief)
		for _, added := range []int{0, 3, 200, maxProposals} {
			plan := &Plan{}
			for i := range maxProposals {
				p := &Proposal{Line: 60_000_000 + i, Title: title, Brief: brief, Outcome: Added}
				if i >= added {
					p.Outcome = Rejected
					p.Refusal = &policy.Refusal{Reason: policy.Reason(reasons[i%len(reasons)])}
				}
				plan.Proposals = append(plan.Proposals, p)
			}
			got := plan.Summary(true)
			counted := strings.Contains(got, fmt.Sprintf("(%d added", added))
			if len(got) > maxSummaryBytes || !utf8.ValidString(got) || !counted {
				t.Errorf("%d added of %q: got %d bytes: %.600s", added, letter, len(got), got)
			}
		}
	}
}
