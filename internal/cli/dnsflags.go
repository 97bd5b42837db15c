package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/machine"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

// DNSFlags are the flags that say how names are resolved.
type DNSFlags struct {
	servers   []string
	fixed     []string
	noResolve bool
}

// AddServers defines --dns.
func (d *DNSFlags) AddServers(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.servers, "dns", nil,
		"DNS server `IP[:PORT]`; repeatable (default: from /etc/resolv.conf)")
}

// AddOffline defines --resolve and --no-resolve, for commands that never connect.
func (d *DNSFlags) AddOffline(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.fixed, "resolve", nil,
		"take `HOST=IP[,IP]` as the answer instead of asking DNS; repeatable")
	flags.BoolVar(&d.noResolve, "no-resolve", false, "skip DNS and the checks on its answer")
}

// Servers returns the servers that were given, or else the system's.
func (d *DNSFlags) Servers() ([]netip.AddrPort, error) {
	if len(d.servers) == 0 {
		return resolver.SystemServers("/etc/resolv.conf")
	}
	var servers []netip.AddrPort
	for _, text := range d.servers {
		server, err := resolver.ParseServer(text)
		if err != nil {
			return nil, fmt.Errorf("--dns: %w", err)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// Resolver returns what all three flags describe.
func (d *DNSFlags) Resolver() (*check.Resolver, error) {
	own, err := machine.Read()
	if err != nil {
		return nil, err
	}
	r := &check.Resolver{Fixed: map[string][]netip.Addr{}, IsOwn: own.Contain, SkipDNS: d.noResolve}
	for _, text := range d.fixed {
		host, answer, err := parseResolve(text)
		if err != nil {
			return nil, hint.Add(fmt.Errorf("--resolve %q: %w", text, err),
				"write it like example.com=192.0.2.1,2001:db8::1")
		}
		r.Fixed[host] = append(r.Fixed[host], answer...)
	}
	r.Servers, r.WhyNoServers = d.Servers()
	if len(d.servers) > 0 && r.WhyNoServers != nil {
		return nil, r.WhyNoServers
	}
	return r, nil
}

func parseResolve(text string) (host string, answer []netip.Addr, err error) {
	name, list, ok := strings.Cut(text, "=")
	t, err := policy.ParseAuthority(name + ":443")
	if !ok || err != nil || t.Addr().IsValid() {
		return "", nil, errors.New("it does not start with a name and =")
	}
	for item := range strings.SplitSeq(list, ",") {
		addr, err := netip.ParseAddr(strings.Trim(item, " []"))
		if err != nil {
			return "", nil, fmt.Errorf("%q is not an IP address", item)
		}
		answer = append(answer, addr)
	}
	return t.Host(), answer, nil
}
