package policy

import (
	"cmp"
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
			if narrow, wide := undone(entries, pair[1][host]); wide != nil {
				found = append(found, narrow.rule+": methods and paths do not restrict "+cmp.Or(host, "*")+", since "+wide.rule+" allows all of it")
			}
		}
	}
	slices.Sort(found)
	l.policy.warnings = append(l.policy.warnings, found...)
}

// undone returns the first of own that shares a port with an unrestricted
// entry. Every entry admits public addresses, so their ranges do not matter.
func undone(own, others []*entry) (narrow, wide *entry) {
	if !slices.ContainsFunc(own, (*entry).restricts) {
		return nil, nil
	}
	open := map[uint16]*entry{}
	for _, e := range slices.Concat(others, own) {
		for _, port := range e.ports {
			if !e.restricts() {
				open[port] = e
			}
		}
	}
	for _, e := range own {
		for _, port := range e.ports {
			if e.restricts() && open[port] != nil {
				return e, open[port]
			}
		}
	}
	return nil, nil
}
