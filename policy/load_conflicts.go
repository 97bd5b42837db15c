package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file checks the entries against each other, once they have been read. Entries add up,
// so a wide one can admit what a strict one is there to refuse. That is an error for the content
// rules, api and links.

// strictEntry returns an entry that needs more than a request's head, or nil. One that says so
// itself comes before one whose api is implied.
func strictEntry(entries []*entry) (strict *entry) {
	for _, e := range entries {
		if e.judgesContent() && !e.apiIsImplied {
			return e
		}
		if e.apiIsImplied {
			strict = cmp.Or(strict, e)
		}
	}
	return strict
}

// checkContentRulesHold refuses an entry that would admit, unread, what another for the
// same pattern is there to read. A role's entries stand beside the top-level ones.
func (l *loader) checkContentRulesHold() error {
	if !l.judgesContent {
		return nil
	}
	for _, r := range l.policy.topAndRoles() {
		if err := l.checkContentRulesOf(r); err != nil {
			return err
		}
	}
	return nil
}

// checkContentRulesOf only notes that an implied api is undone, since that takes a CA.
// See [Policy.CheckConflicts].
func (l *loader) checkContentRulesOf(r *role) error {
	const cure = "remove it, or give it both methods and paths"
	var faults []string
	for pattern, own := range r.allow.all() {
		entries := slices.Concat(own, l.policy.inherited(r, pattern))
		if err := l.spend(len(entries) - len(own)); err != nil {
			return fmt.Errorf("%s: %w", own[0].rule, err)
		}
		strict := strictEntry(entries)
		wide := slices.IndexFunc(entries, func(e *entry) bool {
			return !e.judgesContent() && (e.methods == nil || e.paths == nil)
		})
		if strict == nil || wide < 0 {
			continue
		}
		fault := fmt.Sprintf("%s: this entry for %s would undo %s",
			entries[wide].rule, pattern, strict.describeContentRule())
		if strict.apiIsImplied {
			cures := cure + "; to have no api there, remove the entry that only names the host"
			l.policy.undoneAPI = cmp.Or(l.policy.undoneAPI, hint.New(fault, cures))
		} else {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return hint.New(slices.Min(faults), cure)
	}
	return nil
}

// checkFlagKeepsContentRules refuses a pattern from a flag that would replace
// an entry that judges content, for any role.
func (l *loader) checkFlagKeepsContentRules(p pattern, added *entry) error {
	if !l.readingFlags || !l.judgesContent {
		return nil
	}
	target := Target{host: p.String(), addr: p.addr}
	for _, name := range l.policy.AllRoles() {
		for _, e := range l.policy.listed(name, target) {
			if e.judgesContent() && (added.api == nil || added.api != e.api) {
				return hint.Add(fmt.Errorf("allowing %s would undo %s", p, e.describeContentRule()),
					"take that host out of the flag; to allow more there, give the policy an entry with both methods and paths")
			}
		}
	}
	return nil
}

// describeContentRule names the content rule that e has, and where it is from.
func (e *entry) describeContentRule() string {
	switch {
	case e.links != nil:
		return "the links of " + e.rule
	case e.apiIsImplied:
		return "the api of " + e.rule + ", since an entry that only names a model's host has api: " + e.api.Name
	}
	return "the api of " + e.rule
}

// warnOfInspectedTunnels finds an inspect: false that a secret or an inspect: true overrules.
func (l *loader) warnOfInspectedTunnels() {
	p := l.policy
	var found []string
	for _, r := range p.topAndRoles() {
		for pattern, own := range r.allow.all() {
			shared := p.inherited(r, pattern)
			if l.spend(len(shared)) != nil {
				return // The policy is so large that the search would be slow.
			}
			if e := overruledTunnel(slices.Concat(own, shared), p.secretHosts[pattern.String()]); e != nil {
				found = append(found, e.rule+": "+pattern.String())
			}
		}
	}
	slices.Sort(found)
	for _, where := range slices.Compact(found) {
		l.warn("%s is inspected despite inspect: false, since it has a secret, or an entry with inspect: true", where)
	}
}

// overruledTunnel returns the first of one pattern's entries whose inspect: false has no effect.
func overruledTunnel(entries []*entry, hasSecret bool) *entry {
	var inspected map[uint16]bool
	for _, e := range entries {
		if e.inspect != inspectFalse {
			continue
		}
		if inspected == nil {
			inspected = inspectedPorts(entries)
		}
		if hasSecret || slices.ContainsFunc(e.ports, func(port uint16) bool { return inspected[port] }) {
			return e
		}
	}
	return nil
}

func inspectedPorts(entries []*entry) map[uint16]bool {
	ports := map[uint16]bool{}
	for _, e := range keep(entries, func(e *entry) bool { return e.inspect == inspectTrue }) {
		for _, port := range e.ports {
			ports[port] = true
		}
	}
	return ports
}

// checkNeedsNoAddresses refuses what is safe, or true, only if addresses are judged.
func (l *loader) checkNeedsNoAddresses() error {
	p := l.policy
	if p.report {
		return errors.New(l.modePosition + ": report mode relies on the checks of addresses")
	}
	if l.firstDeniedRange != "" {
		return errors.New(l.firstDeniedRange + ": a denied address relies on the checks of addresses")
	}
	for _, r := range p.topAndRoles() {
		if entries := r.allow.under(pattern{wildcard: true}); len(entries) > 0 {
			return errors.New(entries[0].rule + `: "*" relies on the checks of addresses`)
		}
	}
	return nil
}
