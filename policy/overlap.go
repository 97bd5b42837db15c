package policy

import (
	"maps"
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
	restricts := func(e *entry) bool { return e.methods != nil || e.paths != nil }
	found := map[string]string{}
	for _, pair := range [][2]map[string][]*entry{{list.exact, beside.exact}, {list.wildcard, beside.wildcard}} {
		for host, entries := range pair[0] {
			i := slices.IndexFunc(entries, restricts)
			if i < 0 {
				continue
			}
			for _, other := range slices.Concat(entries, pair[1][host]) {
				if !restricts(other) && slices.Contains(other.ports, entries[i].ports[0]) && slices.Equal(other.addresses, entries[i].addresses) {
					found[host] = entries[i].rule + ": methods and paths do not restrict " + host + ", since " + other.rule + " allows all of it"
					break
				}
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(found)) {
		l.warn("%s", found[host])
	}
}
