package policy

import (
	"fmt"
	"net/netip"
	"slices"
)

// An Answer is what DNS says of a name.
type Answer struct {
	Addrs   []netip.Addr
	Aliases []string // the target of each CNAME on the way, in lower case and without the last dot
}

// CheckAliases refuses a name that is an alias of a denied one, since anyone can
// point a name of their own there.
func (a Admitted) CheckAliases(aliases []string) error {
	if a.policy == nil && len(aliases) > 0 {
		return errNotAdmitted
	}
	for _, alias := range aliases {
		if rule, denied := a.policy.denies(Target{host: alias}); denied {
			return &Refusal{
				Reason: Denylisted, Hint: denyHint, Basis: Basis{Rule: rule}, ByAlias: true,
				Detail: fmt.Sprintf("%s is an alias (CNAME) of %s, which matches the deny entry at %s",
					a.target.host, alias, rule),
			}
		}
	}
	return nil
}

// Pin judges a DNS answer. One bad address refuses them all, since whoever
// put it there also chooses the order. An IP literal pins itself.
func (a Admitted) Pin(answer []netip.Addr) (Pinned, error) {
	if len(a.entries) == 0 {
		return Pinned{}, errNotAdmitted
	}
	if a.DialMode() == ByName {
		return Pinned{admitted: a}, nil
	}
	if a.target.addr.IsValid() {
		answer = []netip.Addr{a.target.addr}
	}
	if len(answer) == 0 {
		return Pinned{}, &Refusal{
			Reason: Unresolvable, Detail: a.target.host + " has no address", Basis: a.Basis(),
		}
	}
	addrs := make([]netip.AddrPort, len(answer))
	for i, addr := range answer {
		if rule, denied := a.policy.denyRanges.match(addr); denied {
			return Pinned{}, &Refusal{
				Reason: Denylisted, Hint: denyHint, Basis: Basis{Rule: rule},
				Detail: fmt.Sprintf("%s resolves to %s, which matches a deny entry", a.target.host, addr),
			}
		}
		addrs[i] = netip.AddrPortFrom(addr.Unmap(), a.target.port)
	}
	kept := keep(a.entries, func(e *entry) bool {
		class, _ := a.policy.worstAddress(e, answer)
		return class == ""
	})
	if len(kept) == 0 {
		return Pinned{}, a.refuseAnswer(answer)
	}
	a.entries = kept
	return Pinned{admitted: a, addrs: addrs}, nil
}

// worstAddress returns the gravest address in the answer that e does not open.
func (p *Policy) worstAddress(e *entry, answer []netip.Addr) (class Reason, culprit netip.Addr) {
	for _, addr := range answer {
		c := p.classify(addr)
		if c == "" || e.addresses.contain(addr.Unmap()) && openable(addr) {
			continue
		}
		if graver(c, class) {
			class = c
			culprit = addr
		}
	}
	return class, culprit
}

func (a Admitted) refuseAnswer(answer []netip.Addr) error {
	class, addr := a.policy.worstAddress(a.entries[0], answer)
	hint := "no entry can allow this address"
	if openable(addr) {
		hint = fmt.Sprintf("if that is meant, give the host's entry:  addresses: [%q]", addr.Unmap())
	}
	what := "a " + string(class) + " address"
	if class != classify(addr) {
		what = "an address of this machine"
	}
	return &Refusal{
		Reason: class, Hint: hint, Basis: a.Basis(),
		Detail: fmt.Sprintf("%s resolves to %s, %s", a.target.host, addr, what),
	}
}

// Pinned proves that every address of a target was vetted, so they may be dialled.
type Pinned struct {
	admitted Admitted
	addrs    []netip.AddrPort
}

// Admitted returns the admission, narrowed to the entries that admit the addresses.
func (p Pinned) Admitted() Admitted { return p.admitted }

// Addrs returns the only addresses to which the target may be connected. There are
// none if it goes [ByName].
func (p Pinned) Addrs() []netip.AddrPort { return slices.Clone(p.addrs) }

// A DialMode is how a proxy that has a parent reaches a target.
type DialMode uint8

// The modes.
const (
	// ByAddress asks the parent for an address that has been judged here.
	ByAddress DialMode = iota
	// ByName asks the parent for the name, and leaves its addresses to the parent.
	ByName
	// Direct bypasses the parent.
	Direct
)

// DialMode returns how the target is reached if there is a parent. A target that goes
// ByName must not be looked up, and [Admitted.Pin] ignores any answer for it.
func (a Admitted) DialMode() DialMode {
	if a.policy == nil {
		return ByAddress
	}
	if bypassed, _ := a.policy.bypass.match(a.target); len(bypassed) > 0 {
		return Direct
	}
	if a.policy.upstreamNames && !a.target.addr.IsValid() {
		return ByName
	}
	return ByAddress
}
