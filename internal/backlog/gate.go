package backlog

import (
	"cmp"
	"context"
	"net/http"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/policy"
)

// A gate judges the URLs of proposals.
type gate struct {
	Sources *policy.Policy // allows the enabled sources, and nothing else
	Policy  *policy.Policy // must allow a URL too; may be nil
	Role    string         // under Policy
	Names   *check.Resolver
	Seen    *seenLinks     // must show a URL too; may be nil
	OffSite *policy.Policy // judges a URL that Seen shows on a host that is no source; may be nil
}

// judge sets p's Record and, if it is rejected, its Refusal. A forbidden URL
// is reported ahead of other faults, since it is what a reviewer must see.
func (g *gate) judge(ctx context.Context, p *Proposal) {
	p.Record = audit.New(audit.Proposal, cmp.Or(g.Policy, g.Sources))
	p.Record.Line = p.Line
	p.Record.Role = g.Role
	if p.URL != "" {
		if err := g.judgeURL(ctx, p); err != nil {
			p.Refusal = policy.RefusalIn(err)
		}
	}
	if p.Refusal != nil {
		p.Record.Decide(p.Refusal)
	} else {
		p.Record.Decide(nil)
	}
	if p.offSite {
		p.Record.Rule = "--off-site" // The user wrote this flag, and not the entry behind it.
	}
}

func (g *gate) judgeURL(ctx context.Context, p *Proposal) error {
	if g.Seen != nil {
		g.Seen.trace(p)
	}
	t, err := policy.ParseURL(p.URL)
	p.Record.SetTarget(t, p.URL)
	if err != nil {
		return err
	}
	p.Record.Method = http.MethodGet

	// Both lists must admit the URL before its name goes to DNS.
	result, err := g.judgeTarget(ctx, p, t, nil)
	if g.Seen != nil && p.FoundOn == "" {
		err = notLinked(err)
	}
	worthAQuery := err == nil && p.Refusal == nil
	if worthAQuery {
		// If the addresses are refused, the record still names the source.
		listed := result.Admitted
		result, err = g.judgeTarget(ctx, p, t, g.Names)
		result.Admitted = listed
	}
	p.Record.SetVerdict(result)
	return err
}

// notLinked returns the refusal of a URL that no source led to, given the lists' verdict.
// A forbidden URL keeps its own reason, which tells a reviewer more.
func notLinked(err error) error {
	if err != nil {
		reason := policy.RefusalIn(err).Reason
		if reason != policy.NotAllowlisted && reason != policy.NotHTTPS {
			return err
		}
	}
	return &policy.Refusal{
		Reason: policy.NotLinked,
		Detail: "no --seen log shows a link to this URL from an enabled source",
	}
}

// judgeTarget asks the sources last, so that the verdict has their row and trust.
func (g *gate) judgeTarget(
	ctx context.Context, p *Proposal, t policy.Target, names *check.Resolver,
) (policy.Verdict, error) {
	p.offSite = false
	get := policy.NewRequest(http.MethodGet, p.URL, nil, false)
	if g.Policy != nil {
		result, err := check.Judge(ctx, g.Policy, g.Role, get, t, names)
		if err != nil {
			return result, err
		}
	}
	result, err := check.Judge(ctx, g.Sources, "", get, t, names)
	if err == nil || policy.RefusalIn(err).Reason != policy.NotAllowlisted {
		return result, err
	}
	if g.OffSite != nil && p.FoundOn != "" {
		p.offSite = true
		return check.Judge(ctx, g.OffSite, "", get, t, names)
	}
	refusal := policy.RefusalIn(err)
	refusal.Detail = t.Host() + " is not an enabled source"
	if g.Seen != nil {
		refusal.Detail += "; --off-site admits links to other hosts"
	}
	return result, err
}
