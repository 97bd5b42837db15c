package policy

import (
	"net/netip"
	"slices"
)

// A Listing describes the entries that a role has for one host. It tells what a further
// entry would do beside them.
type Listing struct {
	// These are of the first entry on the target's port, or else of the first one.
	Rule      string
	Ports     []uint16
	Addresses []netip.Prefix

	// ByWildcard says that an entry for the exact host would replace them all.
	ByWildcard bool
	// HasPlainEntry says that one has no rules for requests, so another such entry undoes none.
	HasPlainEntry bool
	// HasLinks says that one has links.
	HasLinks bool
	// NeedsInspection says that inspect: false would not load, be overruled, or undo a rule.
	NeedsInspection bool
	// HasSecret says that the host has a secret, of any role.
	HasSecret bool
}

// Listing describes a role's entries for a target. With no entry, it is zero.
func (p *Policy) Listing(role string, t Target) Listing {
	entries, specificity := p.match(p.role(role), t)
	if len(entries) == 0 {
		return Listing{}
	}
	first := entries[max(0, slices.IndexFunc(entries, func(e *entry) bool { return e.admitsPort(t.port) }))]
	l := Listing{
		Rule:            first.rule,
		Ports:           slices.Clone(first.ports),
		Addresses:       slices.Clone(first.addresses),
		ByWildcard:      specificity != exactMatch,
		NeedsInspection: p.secretHosts[t.host],
		HasSecret:       p.secretHosts[t.host],
	}
	for _, e := range entries {
		l.HasPlainEntry = l.HasPlainEntry || !e.hasRequestRules()
		l.HasLinks = l.HasLinks || e.links != nil
		l.NeedsInspection = l.NeedsInspection || e.needsCA() || e.judgesContent()
	}
	return l
}
