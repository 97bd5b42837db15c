package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// This file keeps one entry from undoing another's api or links by accident.

// firstJudgingContent returns the first entry that needs more than a request's head, or nil.
func firstJudgingContent(entries []*entry) *entry {
	if i := slices.IndexFunc(entries, (*entry).judgesContent); i >= 0 {
		return entries[i]
	}
	return nil
}

// checkNothingIsUndone refuses an entry that would admit, unread, what another for the
// same pattern is there to read. A role's entries stand beside the top-level ones.
func (l *loader) checkNothingIsUndone() error {
	shared := &l.policy.allow
	if err := l.checkBeside(shared, &hostIndex[*entry]{}); err != nil {
		return err
	}
	for _, name := range l.policy.Roles() {
		if err := l.checkBeside(&l.policy.roles[name].allow, shared); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) checkBeside(list, others *hostIndex[*entry]) error {
	if !l.judgesContent {
		return nil
	}
	var faults []string
	for pattern, own := range list.all() {
		entries := slices.Concat(own, others.under(pattern))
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
		return hint.Add(fmt.Errorf("%s", slices.Min(faults)),
			"remove it, or give it both methods and paths")
	}
	return nil
}

// checkReplacesNothing refuses a pattern from a flag that would take the place of
// an entry that judges content, for any role.
func (l *loader) checkReplacesNothing(p pattern) error {
	if !l.judgesContent {
		return nil
	}
	target := Target{host: p.String(), addr: p.addr}
	for _, name := range append(l.policy.Roles(), "") {
		if e := firstJudgingContent(l.policy.listed(l.policy.roles[name], target)); e != nil {
			return hint.Add(fmt.Errorf("allowing %s would undo the %s of %s", p, e.contentKey(), e.rule),
				"drop the flag, or write the entry in the policy")
		}
	}
	return nil
}

func (e *entry) contentKey() string {
	if e.links != nil {
		return "links"
	}
	return "api"
}

// warnOfMissingSecrets finds a model's API to which the agent could log in itself.
func (l *loader) warnOfMissingSecrets() {
	if !l.judgesContent {
		return
	}
	p := l.policy
	roles := p.Roles()
	if len(roles) == 0 {
		roles = []string{""}
	}
	var found []string
	for _, name := range roles {
		r := p.roles[name]
		for _, list := range p.listsOf(r) {
			for pattern, entries := range list.all() {
				if l.spend(len(entries)) != nil {
					return // The policy is so large that the search would be slow.
				}
				i := slices.IndexFunc(entries, (*entry).callsAModel)
				if i >= 0 && !p.secretsOf(r).hosts[pattern.String()] {
					found = append(found, entries[i].rule+": "+pattern.String())
				}
			}
		}
	}
	slices.Sort(found)
	for _, where := range slices.Compact(found) {
		l.warn("%s has api: anthropic but no secret, so the agent could use another account", where)
	}
}

func (e *entry) callsAModel() bool { return e.api != nil && e.api.Name == "anthropic" }

// warnOfUndoneRules finds methods and paths that restrict nothing, because an
// entry without them admits the same. A role may widen a shared entry on purpose.
func (l *loader) warnOfUndoneRules() {
	shared := &l.policy.allow
	l.warnOfUndone(shared, &hostIndex[*entry]{})
	for _, name := range l.policy.Roles() {
		l.warnOfUndone(&l.policy.roles[name].allow, shared)
	}
}

func (l *loader) warnOfUndone(list, beside *hostIndex[*entry]) {
	var found []string
	for _, pair := range [][2]map[string][]*entry{{list.exact, beside.exact}, {list.wildcard, beside.wildcard}} {
		for host, entries := range pair[0] {
			if narrow, wide, port := l.undone(entries, pair[1][host]); wide != nil {
				found = append(found, fmt.Sprintf("%s: methods and paths do not restrict %s on port %d at public addresses, since %s has none",
					narrow.rule, cmp.Or(host, "*"), port, wide.rule))
			}
		}
	}
	slices.Sort(found)
	l.policy.warnings = append(l.policy.warnings, found...)
}

// undone returns the first of own that shares a port with an unrestricted
// entry. It stops looking in a policy so large that the search would be slow.
func (l *loader) undone(own, others []*entry) (narrow, wide *entry, port uint16) {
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
		return errors.New(l.modePlace + ": report mode relies on the checks of addresses")
	}
	if l.firstDeniedRange != "" {
		return errors.New(l.firstDeniedRange + ": a denied address relies on the checks of addresses")
	}
	for _, name := range append(p.Roles(), "") {
		for _, list := range p.listsOf(p.roles[name]) {
			if entries := list.under(pattern{wildcard: true}); len(entries) > 0 {
				return errors.New(entries[0].rule + `: "*" relies on the checks of addresses`)
			}
		}
	}
	return nil
}
