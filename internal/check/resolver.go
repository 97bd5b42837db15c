package check

import (
	"context"
	"net/netip"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

// A Resolver finds addresses for a command that never connects. It asks Fixed, Hosts and
// then DNS. It is not safe for concurrent use.
type Resolver struct {
	Fixed   map[string][]netip.Addr // by canonical name
	Hosts   *resolver.Hosts         // may be nil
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
