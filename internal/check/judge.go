// Package check judges a URL as the proxy would, for the commands that never connect.
// [Judge] gives the verdict, and a [Checker] adds what fetchgate check says of it.
package check

import (
	"context"
	"net/netip"
	"net/url"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

// Judge gives p's verdict on the head of a request, ignoring report mode. A nil Resolver
// leaves the address checks out.
func Judge(
	ctx context.Context, p *policy.Policy, role string, r policy.Request, t policy.Target, names *Resolver,
) (policy.Verdict, error) {
	if names != nil {
		p = p.OnMachine(names.IsOwn)
	}
	question := policy.Question{Role: role, Target: t, Request: &r}
	verdict, err := p.Enforcing().Judge(question)
	if err != nil || names == nil {
		return verdict, err
	}
	if verdict.Admitted.DialMode() == policy.ByName {
		return verdict.Pin(policy.Answer{})
	}
	if answer := names.withoutDNS(t); answer != nil {
		return verdict.Pin(policy.Answer{Addrs: answer})
	}
	if names.SkipDNS {
		return verdict, nil
	}
	answer, err := names.askDNS(ctx, verdict.Admitted)
	if err != nil {
		return verdict, err
	}
	return verdict.Pin(policy.Answer{Addrs: answer})
}

// NeedsBody reports whether the proxy would still have to read a request whose
// head has been admitted.
func NeedsBody(admitted policy.Admitted, method string) bool {
	api := admitted.Protocol()
	if api == nil {
		return false
	}
	path, err := url.PathUnescape(admitted.Target().Path())
	if err != nil {
		return true
	}
	route := api.Route(method, path)
	return route == nil || route.Read != nil
}

// A Resolver finds addresses for a command that never connects. It asks Fixed, Hosts and
// then DNS. It is not safe for concurrent use.
type Resolver struct {
	Fixed   map[string][]netip.Addr // by canonical name
	Hosts   *resolver.Hosts         // may be nil
	IsOwn   func(netip.Addr) bool   // knows this machine's addresses; may be nil
	SkipDNS bool                    // A name that needs DNS is judged without its addresses.
	// Remember keeps the first outcome for each name, so that a run has one view of it.
	Remember bool

	Servers []netip.AddrPort
	// WhyNoServers fails only the names that need DNS, so that a machine without
	// resolv.conf can still judge the rest.
	WhyNoServers error

	dns      *resolver.Resolver // made when it is first needed
	outcomes map[string]outcome
}

type outcome struct {
	addrs []netip.Addr
	err   error
}

// withoutDNS returns the addresses that need no query, or nil.
func (r *Resolver) withoutDNS(t policy.Target) []netip.Addr {
	if addr := t.Addr(); addr.IsValid() {
		return []netip.Addr{addr}
	}
	if addrs, isFixed := r.Fixed[t.Host()]; isFixed {
		return addrs
	}
	return r.Hosts.Addresses(t.Host())
}

func (r *Resolver) askDNS(ctx context.Context, admitted policy.Admitted) ([]netip.Addr, error) {
	if r.WhyNoServers != nil {
		return nil, &policy.Refusal{Reason: policy.DNSFailure, Detail: r.WhyNoServers.Error()}
	}
	if r.dns == nil {
		dns, err := resolver.New(resolver.Config{Servers: r.Servers, Hosts: r.Hosts})
		if err != nil {
			return nil, err
		}
		r.dns = dns
		r.outcomes = map[string]outcome{}
	}
	host := admitted.Target().Host()
	if earlier, asked := r.outcomes[host]; asked {
		return earlier.addrs, earlier.err
	}
	addrs, err := r.dns.Lookup(ctx, admitted)
	if r.Remember {
		r.outcomes[host] = outcome{addrs, err}
	}
	return addrs, err
}
