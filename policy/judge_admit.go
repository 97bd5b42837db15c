package policy

import (
	"cmp"
	"fmt"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// Admit runs every check that needs no DNS query. The role "" has the
// top-level entries only.
func (p *Policy) Admit(role string, t Target) (Admitted, error) {
	r := p.role(role)
	if r == &p.top && role != "" {
		return Admitted{}, &Refusal{Reason: AuthRequired, Detail: "the policy has no such role"}
	}
	if err := p.checkNotOwn(t); err != nil {
		return Admitted{}, err
	}
	if err := checkForm(t); err != nil {
		return Admitted{}, err
	}
	if rule, denied := p.denies(t); denied {
		return Admitted{}, &Refusal{
			Reason: Denylisted, Detail: t.host + " matches a deny entry",
			Hint: denyHint, Basis: Basis{Rule: rule},
		}
	}

	a := Admitted{policy: p, role: role, target: t, hasOwnSecret: r.secrets.hosts[t.host]}
	listed, specificity := p.match(r, t)
	a.byWildcard = len(listed) > 0 && specificity != exactMatch
	if len(listed) == 0 && a.isRelaxed() {
		listed = unlisted
		a.wouldDeny = NotAllowlisted
	}
	if len(listed) == 0 {
		return Admitted{}, &Refusal{
			Reason: NotAllowlisted, Detail: "no allow entry matches " + t.host, Hint: allowHint(t),
		}
	}
	a.entries = keep(listed, func(e *entry) bool { return e.admitsPort(t.port) })
	if len(a.entries) == 0 {
		return Admitted{}, &Refusal{
			Reason: PortNotAllowed, Detail: fmt.Sprintf("%s is not allowed on port %d", t.host, t.port),
			Hint: allowHint(t), Basis: listed[0].basis(t),
		}
	}
	a.entries = a.withTunnels()
	for _, e := range a.entries {
		a.guarded = a.guarded || e.judgesContent()
		a.hostAPI = cmp.Or(a.hostAPI, e.api)
	}
	return a, nil
}

// AdmitName returns nil if the role may reach t's host on some port.
func (p *Policy) AdmitName(role string, t Target) error {
	_, err := p.Admit(role, t)
	if err != nil && RefusalIn(err).Reason == PortNotAllowed {
		return nil
	}
	return err
}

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
		return &Refusal{
			Reason: NotHTTPS, Detail: "only https is allowed, and never on port 80",
			Hint: "use the https URL",
		}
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

func allowHint(t Target) string {
	if t.port == httpsPort {
		return `to allow it, add under allow:  - "` + t.host + `"`
	}
	return fmt.Sprintf("to allow it, add under allow:  - {host: %q, ports: [%d]}", t.host, t.port)
}

// Admitted proves that a target passed the lists, so its name may be resolved.
type Admitted struct {
	policy       *Policy
	role         string
	target       Target
	entries      []*entry // those that could still admit it
	wouldDeny    Reason
	hasOwnSecret bool
	permitted    bool // A request has passed Permit, and not just by report mode.
	isPost       bool // That request is a POST.

	// These describe all the entries for the host and port, however far entries is narrowed.
	byWildcard bool
	guarded    bool               // One has api or links.
	hostAPI    *protocol.Protocol // the first api among them, or nil
}

// isRelaxed tells whether report mode applies. It relaxes nothing on a secret's hosts.
func (a Admitted) isRelaxed() bool { return a.policy.report && !a.hasOwnSecret }

// lack returns what every refusal of a request tells of the host's entries.
func (a Admitted) lack() Lack {
	lack := Lack{Guarded: a.guarded}
	if a.hostAPI != nil {
		lack.API = a.hostAPI.Name
	}
	return lack
}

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

// HasOwnSecret reports whether the target is a host of one of the role's secrets.
func (a Admitted) HasOwnSecret() bool { return a.hasOwnSecret }

// HasAnySecret reports whether the target is a host of any role's secret. Such a host may show
// one role what another has sent, so the proxy must read its replies to all of them.
func (a Admitted) HasAnySecret() bool { return a.policy != nil && a.policy.secretHosts[a.target.host] }
