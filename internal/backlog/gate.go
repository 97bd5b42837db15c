package backlog

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/verdict"
	"github.com/fetchgate/fetchgate/policy"
)

// A Gate judges the URLs of proposals.
type Gate struct {
	Sources *policy.Policy // allows the enabled sources, and nothing else
	Policy  *policy.Policy // must allow a URL too; may be nil
	Role    string         // under Policy
	Lookup  verdict.Lookup

	answers map[string]answer // so that one run has one view of a host
}

type answer struct {
	addrs []netip.Addr
	err   error
}

// Judge sets p's Record and, if it is rejected, its Refusal. A forbidden URL
// is reported ahead of other faults, since it is what a reviewer must see.
func (g *Gate) Judge(ctx context.Context, p *Proposal) {
	p.Record = audit.New(audit.Proposal, cmp.Or(g.Policy, g.Sources))
	p.Record.Line, p.Record.Role = p.Line, g.Role
	if p.URL != "" {
		if err := g.judgeURL(ctx, p); err != nil {
			p.Refusal = audit.Refusal(err)
		}
	}
	if p.Refusal != nil {
		p.Record.Decide(p.Refusal)
	} else {
		p.Record.Decide(nil)
	}
}

func (g *Gate) judgeURL(ctx context.Context, p *Proposal) error {
	rec := &p.Record
	t, err := policy.ParseURL(p.URL)
	rec.SetTarget(t, p.URL)
	if err != nil {
		return err
	}
	rec.Method = http.MethodGet

	// The sources come last, so that the record ends up with their row and trust.
	var judges []verdict.Judge
	if g.Policy != nil {
		judges = append(judges, verdict.Judge{Policy: g.Policy, Lookup: g.lookup})
	}
	judges = append(judges, verdict.Judge{Policy: g.Sources, Lookup: g.lookup, Roleless: true})

	admitted := make([]policy.Admitted, len(judges))
	for i, j := range judges {
		if admitted[i], err = j.Admit(rec, t); err != nil {
			if refusal := audit.Refusal(err); refusal.Reason == policy.NotAllowlisted && j.Policy == g.Sources {
				refusal.Detail = t.Host() + " is not an enabled source"
			}
			return err
		}
	}
	if p.Refusal != nil {
		return nil // not worth a DNS query
	}
	for i, j := range judges {
		if err := j.Resolve(ctx, rec, admitted[i]); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gate) lookup(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
	host := admitted.Target().Host()
	a, known := g.answers[host]
	if !known {
		if g.answers == nil {
			g.answers = map[string]answer{}
		}
		a.addrs, a.err = g.Lookup(ctx, admitted)
		g.answers[host] = a
	}
	return a.addrs, a.err
}
