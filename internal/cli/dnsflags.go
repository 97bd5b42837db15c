package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

// DNSFlags are the flags that say how names are resolved.
type DNSFlags struct {
	servers   []string
	fixed     []string
	noResolve bool
	answers   map[string][]netip.Addr // from fixed, once Lookup has read it
}

// AddServers defines --dns.
func (d *DNSFlags) AddServers(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.servers, "dns", nil, "DNS server `IP[:PORT]`; repeatable (default: from /etc/resolv.conf)")
}

// AddOffline defines --resolve and --no-resolve, for commands that never connect.
func (d *DNSFlags) AddOffline(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.fixed, "resolve", nil, "take `HOST=IP[,IP]` as the answer instead of asking DNS; repeatable")
	flags.BoolVar(&d.noResolve, "no-resolve", false, "skip DNS and the checks on its answer")
}

// Config returns the servers that were given, or else the system's.
func (d *DNSFlags) Config() (c resolver.Config, err error) {
	for _, text := range d.servers {
		server, err := resolver.ParseServer(text)
		if err != nil {
			return c, fmt.Errorf("--dns: %w", err)
		}
		c.Servers = append(c.Servers, server)
	}
	if len(c.Servers) == 0 {
		c.Servers, err = resolver.SystemServers("/etc/resolv.conf")
	}
	return c, err
}

// Lookup returns the look-up that all three flags describe.
func (d *DNSFlags) Lookup() (check.Lookup, error) {
	d.answers = map[string][]netip.Addr{}
	for _, text := range d.fixed {
		host, answer, err := parseResolve(text)
		if err != nil {
			return nil, hint.Add(fmt.Errorf("--resolve %q: %w", text, err),
				"write it like example.com=192.0.2.1,2001:db8::1")
		}
		d.answers[host] = append(d.answers[host], answer...)
	}
	// A machine without resolv.conf can still judge what needs no DNS.
	live := sync.OnceValues(func() (*resolver.Resolver, error) {
		c, err := d.Config()
		if err != nil {
			return nil, err
		}
		return resolver.New(c)
	})
	if len(d.servers) > 0 {
		if _, err := live(); err != nil {
			return nil, err
		}
	}
	return d.FixedBefore(func(ctx context.Context, a policy.Admitted) ([]netip.Addr, error) {
		if addr := a.Target().Addr(); addr.IsValid() {
			return []netip.Addr{addr}, nil
		}
		if d.noResolve {
			return nil, check.ErrSkipped
		}
		r, err := live()
		if err != nil {
			return nil, &policy.Refusal{Reason: policy.DNSFailure, Detail: err.Error()}
		}
		return r.Lookup(ctx, a)
	}), nil
}

// FixedBefore puts the answers of --resolve before next. Lookup must have been called.
func (d *DNSFlags) FixedBefore(next check.Lookup) check.Lookup {
	return func(ctx context.Context, a policy.Admitted) ([]netip.Addr, error) {
		if answer, ok := d.answers[a.Target().Host()]; ok {
			return answer, nil
		}
		return next(ctx, a)
	}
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
