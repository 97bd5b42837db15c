package policy

import (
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

// listsOf returns the allow lists that apply to a role, which may be nil.
func (p *Policy) listsOf(r *role) []*hostIndex[*entry] {
	if r == nil {
		return []*hostIndex[*entry]{&p.allow}
	}
	return []*hostIndex[*entry]{&p.allow, &r.allow}
}
