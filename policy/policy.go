package policy

import (
	"fmt"
	"slices"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// A Policy is an immutable set of rules, safe for concurrent use.
type Policy struct {
	allow      hostIndex[*entry]
	roles      map[string]*role
	limits     Limits
	secrets    secretSet
	masked     map[string]bool // the hosts of every role's secrets
	links      linkScope
	denyHosts  hostIndex[string] // to the rule
	denyRanges rangeIndex
	tests      []test
	report     bool // mode: report

	upstreamNames bool
	bypass        hostIndex[bool]

	hash     string
	files    []string
	backlogs []string // those of files that were read as backlogs
	warnings []string
}

// An entry is one item of an allow list, for one host pattern.
type entry struct {
	rule      string
	ports     []uint16
	addresses ranges
	methods   []string     // nil allows all
	paths     pathPatterns // nil allows all
	inspect   bool
	api       *protocol.Protocol // nil if it has none
	permit    permit
	links     *linksRule  // nil if it has none
	rows      []sourceRow // the host's rows, if it came from a sources file
}

func (e *entry) basis(t Target) Basis {
	b := Basis{Rule: e.rule}
	if len(e.rows) > 0 {
		row := rowFor(e.rows, t.path)
		b.Source, b.Trust = row.id, row.trust
	}
	return b
}

// Hash returns a short digest of everything that the policy was made from.
func (p *Policy) Hash() string { return p.hash }

// Warnings returns what loaded but is probably a mistake, each with its place.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

// Files returns the files that the policy was read from.
func (p *Policy) Files() []string { return slices.Clone(p.files) }

// RuleFiles returns the policy file and its sources files, which is Files less the backlogs.
func (p *Policy) RuleFiles() []string {
	files := p.Files()
	for _, backlog := range p.backlogs {
		// A file that was also read as something else is listed again, and stays.
		i := slices.Index(files, backlog)
		files = slices.Delete(files, i, i+1)
	}
	return files
}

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

// Admit runs every check that needs no DNS query. The role "" has the
// top-level entries only.
func (p *Policy) Admit(role string, t Target) (Admitted, error) {
	r := p.roles[role]
	if r == nil && role != "" {
		return Admitted{}, &Refusal{Reason: AuthRequired, Detail: "the policy has no such role"}
	}
	if err := checkForm(t); err != nil {
		return Admitted{}, err
	}
	if rule, denied := p.denies(t); denied {
		return Admitted{}, &Refusal{Reason: Denylisted, Detail: t.host + " matches a deny entry", Hint: denyHint, Basis: Basis{Rule: rule}}
	}

	a := Admitted{policy: p, role: role, target: t, guarded: p.secretsOf(r).hosts[t.host]}
	listed := p.listed(r, t)
	if len(listed) == 0 && a.onlyReports() {
		listed, a.wouldDeny = unlisted, NotAllowlisted
	}
	if len(listed) == 0 {
		return Admitted{}, &Refusal{Reason: NotAllowlisted, Detail: "no allow entry matches " + t.host, Hint: addHint(t)}
	}
	a.entries = keep(listed, func(e *entry) bool { return slices.Contains(e.ports, t.port) })
	if len(a.entries) == 0 {
		return Admitted{}, &Refusal{
			Reason: PortNotAllowed, Detail: fmt.Sprintf("%s is not allowed on port %d", t.host, t.port),
			Hint: addHint(t), Basis: listed[0].basis(t),
		}
	}
	return a, nil
}

// unlisted is what report mode gives a host that has no entry.
var unlisted = []*entry{{ports: defaultPorts}}

// checkForm refuses what no policy can allow.
func checkForm(t Target) error {
	if t.scheme == "" {
		return &Refusal{Reason: InvalidTarget, Detail: "there is no target"}
	}
	if t.addr.IsValid() {
		if class := classify(t.addr); class != "" {
			return &Refusal{
				Reason: class, Detail: fmt.Sprintf("%s is a %s address", t.host, class),
				Hint: "no entry can allow an IP literal that is not public",
			}
		}
	}
	if t.scheme != "https" || t.port == httpPort {
		return &Refusal{Reason: NotHTTPS, Detail: "only https is allowed, and never on port 80", Hint: "use the https URL"}
	}
	return nil
}

func (p *Policy) denies(t Target) (rule string, denied bool) {
	if t.addr.IsValid() {
		return p.denyRanges.match(t.addr)
	}
	if rules, _ := p.denyHosts.match(t); len(rules) > 0 {
		return rules[0], true
	}
	return "", false
}

const denyHint = "deny always wins: remove or narrow that entry to allow it"

func addHint(t Target) string {
	if t.port == httpsPort {
		return `to allow it, add under allow:  - "` + t.host + `"`
	}
	return fmt.Sprintf("to allow it, add under allow:  - {host: %q, ports: [%d]}", t.host, t.port)
}

// keep returns the entries that pass, sharing the slice if all do.
func keep(entries []*entry, pass func(*entry) bool) []*entry {
	fail := func(e *entry) bool { return !pass(e) }
	if !slices.ContainsFunc(entries, fail) {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), fail)
}

// Admitted proves that a target passed the lists, so its name may be resolved.
type Admitted struct {
	policy    *Policy
	role      string
	target    Target
	entries   []*entry // those that could still admit it
	wouldDeny Reason
	guarded   bool
	permitted bool // A request has passed Permit, and not just by report mode.
}

// onlyReports tells whether report mode applies. It relaxes nothing on a secret's hosts.
func (a Admitted) onlyReports() bool { return a.policy.report && !a.guarded }

// Role returns for whom the target was admitted.
func (a Admitted) Role() string { return a.role }

// Target returns what was admitted.
func (a Admitted) Target() Target { return a.target }

// WouldDeny returns the reason that report mode let pass, or "".
func (a Admitted) WouldDeny() Reason { return a.wouldDeny }

// Basis returns the first entry that admits the target.
func (a Admitted) Basis() Basis {
	if len(a.entries) == 0 {
		return Basis{}
	}
	return a.entries[0].basis(a.target)
}

var errNotAdmitted = &Refusal{Reason: NotAllowlisted, Detail: "the target was never admitted"}
