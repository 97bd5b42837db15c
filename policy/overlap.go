package policy

import (
	"cmp"
	"fmt"
	"slices"
)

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
