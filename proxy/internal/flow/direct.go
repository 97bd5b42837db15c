package flow

import (
	"cmp"
	"net"
	"strconv"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// This file judges and records what a client does without the proxy, unless that becomes a tunnel.

// An Attempt is a lookup or a connection that did not go to the proxy.
type Attempt struct {
	Client string
	Host   string // as the client gave it
	Port   uint16 // 0 for a lookup
	IsUDP  bool
}

// JudgeLookup returns nil if some entry allows name, on whichever port.
func (t *Table) JudgeLookup(name string) error {
	target, err := parseServerName(name)
	if err != nil {
		return err
	}
	rules := t.Rules()
	return rules.Policy.AdmitName(rules.Logins.Anonymous().Role, target)
}

// parseServerName returns the target for port 443 of a name.
func parseServerName(name string) (policy.Target, error) {
	target, err := policy.ParseAuthority(name + ":443")
	if err == nil && (target.Addr().IsValid() || hasUnicodeHost(name)) {
		return policy.Target{}, invalid("the host is not a name in ASCII")
	}
	return target, err
}

// ReadServerName takes the target of a tunnel that has no CONNECT from its ClientHello.
func (f *Flow) ReadServerName(name string) error {
	return f.parseTarget(name, parseServerName)
}

// RefuseDirect records an attempt that has been refused. If there is no cause, the
// record has the reason for which a CONNECT would be refused, or else [policy.NotProxied].
func (t *Table) RefuseDirect(a Attempt, cause error) {
	rules := t.Rules()
	r := audit.New(audit.Direct, rules.Policy)
	r.Client = a.Client
	r.Role = rules.Logins.Anonymous().Role

	target, err := parseServerName(a.Host)
	if a.Port != 0 {
		target, err = policy.ParseAuthority(net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))))
	}
	if err == nil {
		_, err = rules.Policy.Admit(r.Role, target)
	}
	r.SetTarget(target, a.Host)
	r.Port = a.Port
	r.Decide(cmp.Or(cause, err, error(&policy.Refusal{Reason: policy.NotProxied})))
	if a.IsUDP {
		r.Detail = audit.OverUDP
	}
	r.Host = t.Mask(r.Host)
	r.Target = t.Mask(r.Target)
	t.Observe(&r)
	if !t.flood.absorbsDirect(&r) {
		t.Log.Note(&r)
	}
}

// behindStandIn returns target with the name for which its address stands in, if it does.
// A client that pins the result of a lookup asks for that address, which must not be dialled.
func (t *Table) behindStandIn(target policy.Target) (policy.Target, error) {
	if t.StandIn == nil {
		return target, nil
	}
	name, isStandIn := t.StandIn(target.Addr())
	if !isStandIn {
		return target, nil
	}
	named, err := parseServerName(name)
	if err != nil {
		return target, invalid("the address stands in for no name that is remembered, so look the name up again")
	}
	return target.AtHostOf(named), nil
}
