package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A role holds the rules of one kind of client. The policy's top level is one too, without
// a token. Every other has the top-level entries and start URLs in addition to its own, and
// its limits, reach and secrets already include the top-level ones.
type role struct {
	tokenEnv  string
	tokenFile string
	allow     hostIndex[*entry]
	grants    grants // A role does not have those of the top level.
	starts    []Start
	limits    Limits
	maxReach  int
	secrets   secretSet
}

// role returns the role with this name, or else the top level.
func (p *Policy) role(name string) *role { return cmp.Or(p.roles[name], &p.top) }

// topAndRoles returns the top level, and then the roles in the order of their names.
func (p *Policy) topAndRoles() []*role {
	all := []*role{&p.top}
	for _, name := range p.Roles() {
		all = append(all, p.roles[name])
	}
	return all
}

// Roles returns the names of the roles, sorted.
func (p *Policy) Roles() []string { return slices.Sorted(maps.Keys(p.roles)) }

// AllRoles returns [Policy.Roles] and then "", which stands for the policy's top level.
func (p *Policy) AllRoles() []string { return append(p.Roles(), "") }

// TokenEnv returns the variable that holds a role's password. It is "" for an
// unknown role, and for one that has no token_env.
func (p *Policy) TokenEnv(role string) string { return p.role(role).tokenEnv }

// TokenFile returns the file that holds a role's passwords, or "".
func (p *Policy) TokenFile(role string) string { return p.role(role).tokenFile }

// listed returns a role's entries for a target.
func (p *Policy) listed(role string, t Target) []*entry {
	entries, _ := p.match(p.role(role), t)
	return entries
}

// match returns a role's entries for a target, with its grants.
func (p *Policy) match(r *role, t Target) (entries []*entry, specificity int) {
	entries, specificity = p.matchLists(r, t)
	return r.grants.addTo(entries, specificity, t)
}

// matchLists returns the entries of the most specific pattern, whichever list has it.
func (p *Policy) matchLists(r *role, t Target) (entries []*entry, specificity int) {
	shared, rank := p.top.allow.match(t)
	if r == &p.top {
		return shared, rank
	}
	switch own, ownRank := r.allow.match(t); {
	case ownRank > rank:
		return own, ownRank
	case ownRank == rank:
		return slices.Concat(own, shared), rank
	}
	return shared, rank
}

// inherited returns the top-level entries that stand beside r's own under exactly one pattern.
func (p *Policy) inherited(r *role, under pattern) []*entry {
	if r == &p.top {
		return nil
	}
	return p.top.allow.under(under)
}

// listsOf returns the allow lists that apply to a role.
func (p *Policy) listsOf(role string) []*hostIndex[*entry] {
	return slices.Compact([]*hostIndex[*entry]{&p.top.allow, &p.role(role).allow})
}

// Limits bound what one role may use. A zero field is no limit, except for Fetches.
type Limits struct {
	Rate        Rate
	Connections int   // open at once
	Upload      int64 // bytes per connection
	Fetches     Rate  // of the requests that links admits; zero means DefaultFetches
}

// DefaultFetches is the limit on fetches of a policy that sets none.
var DefaultFetches = Rate{Count: 200, Per: time.Hour}

// A Rate allows at most Count tunnels and requests in any span of Per.
type Rate struct {
	Count int
	Per   time.Duration
}

// Limits returns a role's limits. The role "" has the top-level ones.
func (p *Policy) Limits(role string) Limits { return p.role(role).limits }

// A Secret says where a proxy finds a credential, and to which hosts it may send it.
// A policy never holds the value.
type Secret struct {
	Name     string   // of the variable that holds the value, or that stands for it
	Hosts    []string // exact names
	File     string   // holds the value, if the variable does not
	Header   string   // a further credential header in canonical form, or ""
	Query    string   // a query key that carries it, besides the headers, or ""
	Prefix   string   // starts its placeholder, for clients that check a key's shape
	User     string   // the name in a Basic login whose password is the value
	Position string   // file:line, or the flag that added it
}

// Secrets returns the secrets of a role: its own, and the top-level ones that it
// does not replace. The role "" has the top-level ones only.
func (p *Policy) Secrets(role string) []Secret {
	all := slices.Clone(p.role(role).secrets.list)
	for i := range all {
		all[i].Hosts = slices.Clone(all[i].Hosts)
	}
	return all
}

// AllSecrets returns [Policy.Secrets] of each of [Policy.AllRoles] in turn, so a secret that
// roles share is repeated.
func (p *Policy) AllSecrets() []Secret {
	var all []Secret
	for _, role := range p.AllRoles() {
		all = append(all, p.Secrets(role)...)
	}
	return all
}

// A secretSet is all the secrets of one role.
type secretSet struct {
	list  []Secret
	hosts map[string]bool
}
