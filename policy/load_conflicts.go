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
// rules, api and links, and a warning for methods and paths.

// firstJudgingContent returns the first entry that needs more than a request's head, or nil.
func firstJudgingContent(entries []*entry) *entry {
	if i := slices.IndexFunc(entries, (*entry).judgesContent); i >= 0 {
		return entries[i]
	}
	return nil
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

func (l *loader) checkContentRulesOf(r *role) error {
	var faults []string
	for pattern, own := range r.allow.all() {
		entries := slices.Concat(own, l.policy.inherited(r, pattern))
		if err := l.spend(len(entries) - len(own)); err != nil {
			return fmt.Errorf("%s: %w", own[0].rule, err)
		}
		strict := firstJudgingContent(entries)
		for _, e := range entries {
			if strict != nil && !e.judgesContent() && (e.methods == nil || e.paths == nil) {
				faults = append(faults, fmt.Sprintf("%s: this entry for %s would undo the %s of %s",
					e.rule, pattern, strict.contentKey(), strict.rule))
				break
			}
		}
	}
	if len(faults) > 0 {
		return hint.New(slices.Min(faults), "remove it, or give it both methods and paths")
	}
	return nil
}

// checkFlagKeepsContentRules refuses a pattern from a flag that would replace
// an entry that judges content, for any role.
func (l *loader) checkFlagKeepsContentRules(p pattern) error {
	if !l.readingFlags || !l.judgesContent {
		return nil
	}
	target := Target{host: p.String(), addr: p.addr}
	for _, name := range l.policy.AllRoles() {
		if e := firstJudgingContent(l.policy.listed(name, target)); e != nil {
			return hint.Add(fmt.Errorf("allowing %s would undo the %s of %s", p, e.contentKey(), e.rule),
				"drop the flag, or write the entry in the policy")
		}
	}
	return nil
}

// contentKey names the content rule that e has.
func (e *entry) contentKey() string {
	if e.links != nil {
		return "links"
	}
	return "api"
}

// warnOfMissingSecrets finds an API to which the agent could log in itself.
func (l *loader) warnOfMissingSecrets() {
	if !l.judgesContent {
		return
	}
	p := l.policy
	roles := p.Roles()
	if len(roles) == 0 {
		roles = []string{""}
	}
	needsSecret := func(e *entry) bool { return e.api != nil && e.api.NeedsSecret }
	var found []string
	for _, name := range roles {
		for _, list := range p.listsOf(name) {
			for pattern, entries := range list.all() {
				if l.spend(len(entries)) != nil {
					return // The policy is so large that the search would be slow.
				}
				i := slices.IndexFunc(entries, needsSecret)
				if i >= 0 && !p.role(name).secrets.hosts[pattern.String()] {
					found = append(found, fmt.Sprintf("%s: %s has api: %s", entries[i].rule, pattern, entries[i].api.Name))
				}
			}
		}
	}
	slices.Sort(found)
	for _, where := range slices.Compact(found) {
		l.warn("%s but no secret, so the agent could use another account", where)
	}
}

// warnOfIneffectiveRules finds methods and paths that restrict nothing, because an
// entry without them admits the same. A role may widen a shared entry on purpose.
func (l *loader) warnOfIneffectiveRules() {
	const warning = "%s: methods and paths do not restrict %s on port %d at public addresses, since %s has none"
	for _, r := range l.policy.topAndRoles() {
		var found []string
		for pattern, own := range r.allow.all() {
			if narrow, wide, port := l.findIneffective(own, l.policy.inherited(r, pattern)); wide != nil {
				found = append(found, fmt.Sprintf(warning, narrow.rule, cmp.Or(pattern.name, "*"), port, wide.rule))
			}
		}
		slices.Sort(found)
		l.policy.warnings = append(l.policy.warnings, found...)
	}
}

// findIneffective returns the first of own that shares a port with an unrestricted
// entry. It stops looking in a policy so large that the search would be slow.
func (l *loader) findIneffective(own, others []*entry) (narrow, wide *entry, port uint16) {
	if !slices.ContainsFunc(own, (*entry).restricts) || l.spend(len(others)) != nil {
		return nil, nil, 0
	}
	open := map[uint16]*entry{}
	for _, e := range slices.Concat(others, own) {
		if l.spend(len(e.ports)) != nil {
			return nil, nil, 0
		}
		for _, port := range e.ports {
			if !e.restricts() {
				open[port] = e
			}
		}
	}
	for _, e := range own {
		for _, port := range e.ports {
			if e.restricts() && open[port] != nil {
				return e, open[port], port
			}
		}
	}
	return nil, nil, 0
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
