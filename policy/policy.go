package policy

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// A Policy is an immutable set of rules, safe for concurrent use.
type Policy struct {
	top         role
	roles       map[string]*role
	secretHosts map[string]bool   // the hosts of every role's secrets
	denyHosts   hostIndex[string] // to the rule
	denyRanges  rangeIndex
	tests       []test
	report      bool // mode: report
	noCA        bool // See [Policy.WithoutCA].

	isOwn func(netip.Addr) bool // nil unless it comes from [Policy.OnMachine]

	upstreamNames bool
	bypass        hostIndex[bool]

	hash      string
	files     []string
	hasFile   bool     // It is not made of flags alone.
	ruleFiles []string // files, less the backlogs
	warnings  []string

	sharedToken error // for the first two roles that name one variable or file
	undoneAPI   error // for the first entry that undoes the implied api of a model's host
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
	// OnlyReads means that no entry admits more than reading. A URL or header can still carry data.
	OnlyReads bool
}

// Hosts returns the patterns that a role has, its own and the top-level ones, sorted.
func (p *Policy) Hosts(role string) []Host {
	byPattern := map[string]Host{}
	for _, list := range p.listsOf(role) {
		for pattern, entries := range list.all() {
			host, seen := byPattern[pattern.String()]
			host.AllEntriesHaveLinks = (host.AllEntriesHaveLinks || !seen) && allHaveLinks(entries)
			host.OnlyReads = (host.OnlyReads || !seen) && !slices.ContainsFunc(entries, p.mayWrite)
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

// mayWrite reports whether e may admit more than reading.
func (p *Policy) mayWrite(e *entry) bool {
	writes := func(method string) bool { return !slices.Contains(readingMethods, method) }
	return e.api != nil || p.asksForTunnel(e) || slices.ContainsFunc(e.methods, writes)
}

// SourceURLs returns the url of each enabled row that the top-level entries have
// from sources files. They are as written there, and sorted.
func (p *Policy) SourceURLs() []string {
	var urls []string
	for _, entries := range p.top.allow.all() {
		for _, e := range entries {
			for _, row := range e.rows {
				urls = append(urls, row.url)
			}
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}
