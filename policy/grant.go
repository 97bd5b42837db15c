package policy

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// This file adds hosts to a policy that is in force. Unlike a flag's entry, a grant never
// replaces a wider pattern's, since a running command may depend on those.

// MaxGrants is how many grants a role can have.
const MaxGrants = 100

const grantCommand = "fetchgate allow "

// A Grant is one more host for a running command.
type Grant struct {
	Pattern string
	Write   bool // It admits any request, and not only reading.
}

// ParseGrant returns the grant for a host pattern, spelt as the log has it.
func ParseGrant(text string, write bool) (Grant, error) {
	p, err := parsePattern(text)
	if err == nil {
		return Grant{Pattern: p.String(), Write: write}, nil
	}
	advice := `write one host, such as example.com, or "*.example.com" for its subdomains; a grant opens only port 443`
	if t, err := parseURL(text); err == nil && t.host != "" {
		advice = "give only the host: " + Grant{Pattern: t.host, Write: write}.Command()
	}
	return Grant{}, shortError{hint.New(err.Error(), advice)}
}

// Command returns the line that asks for g, quoted for a shell. It is also the rule of g's entry.
func (g Grant) Command() string {
	command := grantCommand
	if g.Write {
		command += "--write "
	}
	if strings.HasPrefix(g.Pattern, "-") {
		command += "-- " // A client could otherwise choose a host that reads as a flag.
	}
	return command + safetext.ShellWord(g.Pattern)
}

// IsGrantRule reports whether a record's rule is that of a grant.
func IsGrantRule(rule string) bool { return strings.HasPrefix(rule, grantCommand) }

// Grantable reports whether a grant could cure a refusal for this reason.
func (r Reason) Grantable() bool {
	return slices.Contains([]Reason{NotAllowlisted, PortNotAllowed, MethodNotAllowed, PathNotAllowed, OperationNotAllowed}, r)
}

// grants are what a role has been granted, oldest first. Each has one entry.
type grants []hostIndex[*entry]

// addTo adds, to the entries that the lists have for t, the grants that are at least as specific.
func (list grants) addTo(listed []*entry, rank int, t Target) (entries []*entry, specificity int) {
	entries, specificity = listed, rank
	for _, g := range list {
		if more, grantRank := g.match(t); len(more) > 0 && grantRank >= rank {
			entries = slices.Concat(entries, more)
			if len(listed) == 0 {
				specificity = max(specificity, grantRank)
			}
		}
	}
	return entries, specificity
}

// WithGrant returns the policy in which a role also has g, or p itself if g would add nothing.
//
// If g names one host, it also returns that host as g admits it, whose addresses the caller can check.
func (p *Policy) WithGrant(role string, g Grant) (*Policy, Admitted, error) {
	hosts, e, err := grantEntry(g)
	if err != nil {
		return nil, Admitted{}, err
	}
	t := Target{scheme: "https", host: hosts.String(), addr: hosts.addr, port: httpsPort}
	if rule, denied := p.denies(t); denied {
		return nil, Admitted{}, hint.New(fmt.Sprintf("%s matches the deny entry at %s", hosts, rule), denyHint)
	}
	listed := p.listed(role, t)
	next := p
	entries := keep(listed, func(old *entry) bool { return old.covers(e) })
	if len(entries) == 0 {
		if next, err = p.addGrant(role, hosts, e, listed); err != nil {
			return nil, Admitted{}, err
		}
		entries = []*entry{e}
	}
	if hosts.wildcard {
		return next, Admitted{}, nil
	}
	admitted, err := next.Admit(role, t)
	if err != nil {
		return nil, Admitted{}, err
	}
	admitted.entries = entries
	return next, admitted, nil
}

// grantEntry returns the entry that --allow or --allow-write would make of g.
func grantEntry(g Grant) (pattern, *entry, error) {
	hosts, err := parsePattern(g.Pattern)
	if err != nil {
		return pattern{}, nil, err
	}
	g.Pattern = hosts.String()
	e := newEntry(g.Command())
	if g.Write {
		e.methods = anyMethod
	}
	l := &loader{policy: &Policy{}, role: &role{}}
	if err := l.addHost(g.Pattern, e); err != nil {
		return pattern{}, nil, err
	}
	return hosts, l.role.allow.under(hosts)[0], nil
}

// covers reports whether e admits all that a grant's entry would.
func (e *entry) covers(grant *entry) bool {
	switch {
	case !e.admitsPort(httpsPort) || e.paths != nil:
		return false
	case grant.api != nil && e.api == grant.api:
		return e.methods == nil
	}
	return e.admitsAnyMethod() && !e.judgesContent() || e.onlyReads() && grant.onlyReads()
}

// addGrant adds e beside listed, which are the entries that its hosts have.
func (p *Policy) addGrant(role string, hosts pattern, e *entry, listed []*entry) (*Policy, error) {
	switch strict := strictEntry(listed); {
	case strict != nil:
		return nil, hint.Add(fmt.Errorf("allowing %s would undo %s", hosts, strict.describeContentRule()),
			"to allow more there, give the policy an entry with both methods and paths, and start the run again")
	case e.api != nil:
		return nil, hint.Addf(fmt.Errorf("%s is a model's host, which takes no key but a secret, "+
			"and a running command cannot be given a placeholder", hosts), "start the run again with --allow %s", hosts)
	case p.upstreamNames && hosts == pattern{wildcard: true}:
		return nil, hint.New(`"*" relies on the checks of addresses, which --upstream-names leaves to the parent`,
			"name the host")
	case len(p.role(role).grants) >= MaxGrants:
		return nil, hint.Add(fmt.Errorf("the run has had %d grants, which is the limit", MaxGrants),
			"put the hosts in a policy, and start the run again")
	}

	next := *p
	if own := p.roles[role]; own != nil {
		next.roles = maps.Clone(p.roles)
		next.roles[role] = new(*own)
	}
	var added hostIndex[*entry]
	added.add(hosts, e)
	r := next.role(role)
	r.grants = slices.Concat(r.grants, grants{added})
	digest := sha256.Sum256([]byte(p.hash + "\n" + e.rule))
	next.hash = fmt.Sprintf("%x", digest[:6])
	if failed := next.failedTests(); len(failed) > 0 {
		return nil, hint.Add(fmt.Errorf("allowing %s would fail the policy's test at %s", hosts, failed[0].Position),
			"if that is meant, change the test and start the run again")
	}
	return &next, nil
}

// GrantFor returns the narrowest grant that would let pass what p has refused for reason.
func (p *Policy) GrantFor(q Question, reason Reason) (g Grant, found bool) {
	if !reason.Grantable() {
		return Grant{}, false
	}
	if _, err := p.Judge(q); err == nil || RefusalIn(err).Reason != reason {
		return Grant{}, false // The entries did not decide it.
	}
	if q.Resolved == nil && len(p.Listing(q.Role, q.Target).Addresses) > 0 {
		return Grant{}, false // The name probably leads to an address that no grant opens.
	}
	for _, write := range []bool{false, true} {
		g = Grant{Pattern: q.Target.host, Write: write}
		next, _, err := p.WithGrant(q.Role, g)
		if err != nil {
			break // What stops reading is no reason to ask for more.
		}
		if _, err := next.Judge(q); err == nil {
			return g, true
		}
	}
	return Grant{}, false
}
