package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// Role rejects a --role that p, which may be nil, does not define.
func Role(p *policy.Policy, role string) error {
	if role == "" || p != nil && slices.Contains(p.Roles(), role) {
		return nil
	}
	err := fmt.Errorf("--role: there is no role %q", role)
	if p == nil || len(p.Roles()) == 0 {
		return hint.Add(err, "give a --policy that has roles")
	}
	return hint.Addf(err, "the roles are %s", strings.Join(p.Roles(), ", "))
}

// LeftOutOfTests returns a line for each part of p that its tests cannot judge.
func LeftOutOfTests(p *policy.Policy) []string {
	var hasAPIs, hasLinks bool
	for _, role := range p.AllRoles() {
		hasLinks = hasLinks || p.MaxReach(role) > 0 || len(p.Starts(role)) > 0
		for _, host := range p.Hosts(role) {
			hasAPIs = hasAPIs || len(host.APIs) > 0
			hasLinks = hasLinks || host.AllEntriesHaveLinks
		}
	}
	var lines []string
	if len(p.AllSecrets()) > 0 {
		lines = append(lines, "the secrets' values were not read, and tests leave out "+
			"credentials and placeholders, which the proxy judges")
	}
	if hasAPIs {
		lines = append(lines, "tests leave out bodies, which the proxy judges against api and permit")
	}
	if hasLinks {
		lines = append(lines, "except for start URLs, tests leave out whether a URL was linked, "+
			"which only the proxy knows")
	}
	return lines
}

// OpenHosts lists the hosts to which a role can send data of its own choosing. Even a request
// that only reads has a URL and headers.
func OpenHosts(p *policy.Policy, role string) string {
	if p.Reporting() {
		return "any, in report mode"
	}
	var open []string
	for _, host := range p.Hosts(role) {
		switch {
		case len(host.APIs) > 0:
			open = append(open, host.Pattern+" (api: "+strings.Join(host.APIs, ", ")+")")
		case host.AllEntriesHaveLinks:
		case host.OnlyReads:
			open = append(open, host.Pattern+" (only reading)")
		default:
			open = append(open, host.Pattern)
		}
	}
	if len(open) == 0 {
		return "none"
	}
	return strings.Join(open, ", ")
}
