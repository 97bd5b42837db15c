package policy

import (
	"errors"
	"fmt"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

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

// addUpstream must run once every entry has been added.
func (l *loader) addUpstream(c Config) error {
	p := l.policy
	for _, text := range c.UpstreamBypass {
		bypassed, err := parsePattern(text)
		if err != nil {
			return fmt.Errorf("--upstream-bypass: %w", err)
		}
		fmt.Fprintln(l.digest, "--upstream-bypass", text)
		p.bypass.add(bypassed, true)
	}
	if !c.UpstreamNames {
		return nil
	}
	fmt.Fprintln(l.digest, "--upstream-names")
	p.upstreamNames = true
	if err := l.checkNeedsNoAddresses(); err != nil {
		return hint.Add(fmt.Errorf("%w, which --upstream-names leaves to the parent", err),
			"remove it, or leave out --upstream-names")
	}
	return nil
}

// checkNeedsNoAddresses refuses what is safe, or true, only if addresses are judged.
func (l *loader) checkNeedsNoAddresses() error {
	p := l.policy
	if p.report {
		return errors.New(l.modePlace + ": report mode relies on the checks of addresses")
	}
	if l.firstDeniedRange != "" {
		return errors.New(l.firstDeniedRange + ": a denied address relies on the checks of addresses")
	}
	for _, name := range append(p.Roles(), "") {
		for _, list := range p.listsOf(p.roles[name]) {
			if entries := list.under(pattern{wildcard: true}); len(entries) > 0 {
				return errors.New(entries[0].rule + `: "*" relies on the checks of addresses`)
			}
		}
	}
	return nil
}
