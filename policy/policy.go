package policy

import (
	"maps"
	"slices"
	"strings"
)

// A Policy is an immutable set of rules, safe for concurrent use.
type Policy struct {
	allow       hostIndex[*entry]
	roles       map[string]*role
	limits      Limits
	secrets     secretSet
	secretHosts map[string]bool // the hosts of every role's secrets
	links       linkScope
	denyHosts   hostIndex[string] // to the rule
	denyRanges  rangeIndex
	tests       []test
	report      bool // mode: report

	upstreamNames bool
	bypass        hostIndex[bool]

	hash      string
	files     []string
	ruleFiles []string // files, less the backlogs
	warnings  []string
}

// Hash returns a short digest of everything that the policy was made from.
func (p *Policy) Hash() string { return p.hash }

// Warnings returns what loaded but is probably a mistake, each with its position.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

// Files returns the files that the policy was read from.
func (p *Policy) Files() []string { return slices.Clone(p.files) }

// RuleFiles returns the policy file and its sources files, which is Files less the backlogs.
func (p *Policy) RuleFiles() []string { return slices.Clone(p.ruleFiles) }

// Reporting reports whether the policy has "mode: report".
func (p *Policy) Reporting() bool { return p.report }

// Enforcing returns the policy as it would be with "mode: enforce".
func (p *Policy) Enforcing() *Policy {
	if !p.report {
		return p
	}
	enforcing := *p
	enforcing.report = false
	return &enforcing
}

// A Host describes what a role's entries for one pattern have in common.
type Host struct {
	Pattern string
	APIs    []string // the values of api among them, sorted
	// AllEntriesHaveLinks means that the agent chooses nothing of what these hosts get.
	AllEntriesHaveLinks bool
}

// Hosts returns the patterns that a role has, its own and the top-level ones, sorted.
func (p *Policy) Hosts(role string) []Host {
	byPattern := map[string]Host{}
	for _, list := range p.listsOf(p.roles[role]) {
		for pattern, entries := range list.all() {
			host, seen := byPattern[pattern.String()]
			host.AllEntriesHaveLinks = (host.AllEntriesHaveLinks || !seen) && allHaveLinks(entries)
			host.Pattern = pattern.String()
			for _, e := range entries {
				if e.api != nil && !slices.Contains(host.APIs, e.api.Name) {
					host.APIs = append(host.APIs, e.api.Name)
				}
			}
			slices.Sort(host.APIs)
			byPattern[host.Pattern] = host
		}
	}
	return slices.SortedFunc(maps.Values(byPattern), func(a, b Host) int {
		return strings.Compare(a.Pattern, b.Pattern)
	})
}

// InspectedHosts returns the host patterns whose entries or secrets may need inspection,
// at the top level and in the given roles. The secrets of other roles count too.
func (p *Policy) InspectedHosts(roles ...string) []string {
	hosts := p.allow.patterns((*entry).readsRequests)
	hosts = slices.AppendSeq(hosts, maps.Keys(p.secrets.hosts))
	for _, name := range roles {
		if r := p.roles[name]; r != nil {
			hosts = append(hosts, r.allow.patterns((*entry).readsRequests)...)
			hosts = slices.AppendSeq(hosts, maps.Keys(r.secrets.hosts))
		}
	}
	for host := range p.secretHosts {
		reaches := func(role string) bool { return p.mayReach(role, host) }
		if reaches("") || slices.ContainsFunc(roles, reaches) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// mayReach reports whether the lists could admit a host for a role.
func (p *Policy) mayReach(role, host string) bool {
	return p.report || len(p.listed(p.roles[role], Target{host: host})) > 0
}

// SourceURLs returns the url of each enabled row that the top-level entries have
// from sources files. They are as written there, and sorted.
func (p *Policy) SourceURLs() []string {
	var urls []string
	for _, entries := range p.allow.all() {
		for _, e := range entries {
			for _, row := range e.rows {
				urls = append(urls, row.url)
			}
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}
