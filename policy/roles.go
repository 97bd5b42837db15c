package policy

import (
	"maps"
	"slices"
	"time"
)

type role struct {
	tokenEnv  string
	tokenFile string
	limits    Limits
	links     linkScope
	secrets   secretSet         // with the policy's; empty if it has none of its own
	allow     hostIndex[*entry] // in addition to the policy's
}

// Roles returns the names of the roles, sorted.
func (p *Policy) Roles() []string { return slices.Sorted(maps.Keys(p.roles)) }

// AllRoles returns [Policy.Roles] and then "", which stands for the policy's top level.
func (p *Policy) AllRoles() []string { return append(p.Roles(), "") }

// TokenEnv returns the variable that holds a role's password. It is "" for an
// unknown role, and for one that has no token_env.
func (p *Policy) TokenEnv(role string) string {
	if r := p.roles[role]; r != nil {
		return r.tokenEnv
	}
	return ""
}

// TokenFile returns the file that holds a role's passwords, or "".
func (p *Policy) TokenFile(role string) string {
	if r := p.roles[role]; r != nil {
		return r.tokenFile
	}
	return ""
}

// listed returns the entries of the most specific pattern, whichever list has it.
func (p *Policy) listed(r *role, t Target) []*entry {
	shared, rank := p.allow.match(t)
	if r == nil {
		return shared
	}
	switch own, ownRank := r.allow.match(t); {
	case ownRank > rank:
		return own
	case ownRank == rank:
		return slices.Concat(own, shared)
	}
	return shared
}

// listsOf returns the allow lists that apply to a role, which may be nil.
func (p *Policy) listsOf(r *role) []*hostIndex[*entry] {
	if r == nil {
		return []*hostIndex[*entry]{&p.allow}
	}
	return []*hostIndex[*entry]{&p.allow, &r.allow}
}

// Limits bound what one role may use. A zero field is no limit, except for Fetches.
type Limits struct {
	Rate        Rate
	Connections int   // open at once
	Upload      int64 // bytes per connection
	Fetches     Rate  // of the requests that links admits; zero means 200 an hour
}

// A Rate allows at most Count tunnels and requests in any span of Per.
type Rate struct {
	Count int
	Per   time.Duration
}

// Limits returns a role's limits. The role "" has the top-level ones.
func (p *Policy) Limits(role string) Limits {
	if r := p.roles[role]; r != nil {
		return r.limits
	}
	return p.limits
}

// A Secret says where a proxy finds a credential, and to which hosts it may send it.
// A policy never holds the value.
type Secret struct {
	Name     string   // of the variable that holds the value, or that stands for it
	Hosts    []string // exact names
	File     string   // holds the value, if the variable does not
	Header   string   // a further credential header in canonical form, or ""
	User     string   // the name in a Basic login whose password is the value
	Position string   // file:line, or the flag that added it
}

// Secrets returns the secrets of a role: its own, and the top-level ones that it
// does not replace. The role "" has the top-level ones only.
func (p *Policy) Secrets(role string) []Secret {
	all := slices.Clone(p.secretsOf(p.roles[role]).list)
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

func (p *Policy) secretsOf(r *role) secretSet {
	if r != nil && r.secrets.list != nil {
		return r.secrets
	}
	return p.secrets
}
