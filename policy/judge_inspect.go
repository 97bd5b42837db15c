package policy

import (
	"maps"
	"slices"
)

// This file says which hosts are inspected. With a CA, all are but those with inspect: false.
// Without one, an entry is an unread tunnel unless it has rules that need a CA.

// WithoutCA returns the policy as a proxy that cannot read requests applies it.
func (p *Policy) WithoutCA() *Policy {
	blind := *p
	blind.noCA = true
	return &blind
}

// asksForTunnel reports whether e's host goes unread, if nothing else needs it inspected.
func (p *Policy) asksForTunnel(e *entry) bool {
	return e.inspect == inspectFalse || p.noCA && !e.needsCA()
}

// forbidsTunnel reports whether e keeps another entry's tunnel from going unread. Its methods
// and paths do not if that tunnel was asked for by name, since entries add up.
func (p *Policy) forbidsTunnel(e *entry) bool {
	if p.noCA {
		return e.needsCA()
	}
	return e.inspect == inspectTrue || e.judgesContent()
}

// withTunnels returns a's entries, of which those that ask for a tunnel admit anything. If a
// secret or another entry forbids that, they stay as they are.
func (a Admitted) withTunnels() []*entry {
	if !slices.ContainsFunc(a.entries, a.policy.asksForTunnel) ||
		slices.ContainsFunc(a.entries, a.policy.forbidsTunnel) || a.HasAnySecret() {
		return a.entries
	}
	entries := slices.Clone(a.entries)
	for i, e := range entries {
		if a.policy.asksForTunnel(e) {
			tunnel := *e
			tunnel.unread = true
			tunnel.methods = anyMethod
			tunnel.api = nil
			entries[i] = &tunnel
		}
	}
	return entries
}

// Inspected reports whether a tunnel must be decrypted, whatever its addresses turn out to be.
func (a Admitted) Inspected() bool {
	return !slices.ContainsFunc(a.entries, func(e *entry) bool { return e.unread })
}

// Inspected reports whether a tunnel must be decrypted, so that each request in
// it can be judged.
func (p Pinned) Inspected() bool { return p.admitted.Inspected() }

// NameAwaitsRequest reports whether the target's name may be the client's invention, and so
// carry data. It must then stay away from DNS until a request for it has passed.
func (a Admitted) NameAwaitsRequest() bool {
	return a.AllEntriesHaveLinks() || a.byWildcard && a.Inspected()
}

// InspectedHosts returns the host patterns whose entries or secrets may need inspection,
// at the top level and in the given roles. The secrets of other roles count too.
func (p *Policy) InspectedHosts(roles ...string) []string {
	hosts := map[string]bool{}
	if p.report && !p.noCA {
		hosts["*"] = true
	}
	isInspected := func(e *entry) bool { return !p.asksForTunnel(e) }
	for _, name := range append([]string{""}, roles...) {
		r := p.role(name)
		for pattern, entries := range r.allow.all() {
			if slices.ContainsFunc(entries, isInspected) {
				hosts[pattern.String()] = true
			}
		}
		for host := range p.secretHosts {
			if r.secrets.hosts[host] || p.report || len(p.listed(name, Target{host: host})) > 0 {
				hosts[host] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

// OpenWithoutCA returns the host patterns, of any role, that take every request only if the
// proxy has no CA. They are sorted.
func (p *Policy) OpenWithoutCA() []string {
	hosts := map[string]bool{}
	isOpen := func(e *entry) bool { return e.inspect == inspectFalse || e.admitsAnyMethod() }
	for _, r := range p.topAndRoles() {
		for pattern, own := range r.allow.all() {
			entries := slices.Concat(own, p.inherited(r, pattern))
			if !slices.ContainsFunc(entries, isOpen) && !slices.ContainsFunc(entries, (*entry).needsCA) {
				hosts[pattern.String()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}
