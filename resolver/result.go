package resolver

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/policy"
)

// A result is the outcome for a name: addresses, or the reason for none.
type result struct {
	addrs  []netip.Addr
	reason policy.Reason
	detail string
	ttl    time.Duration // how long it may be cached
}

// unpack makes a new Refusal each time, since a caller may add to it.
func (res result) unpack() ([]netip.Addr, error) {
	if len(res.addrs) == 0 {
		return nil, &policy.Refusal{Reason: res.reason, Detail: res.detail}
	}
	return res.addrs, nil
}

// resolve asks for both families at once. It never gives up early on A, because
// many machines cannot reach an IPv6 address.
func (r *Resolver) resolve(ctx context.Context, host string) result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var v6 family
	var wg sync.WaitGroup
	wg.Go(func() { v6 = r.follow(ctx, host+".", dns.TypeAAAA) })
	v4 := r.follow(ctx, host+".", dns.TypeA)
	if len(v4.addrs) > 0 {
		defer time.AfterFunc(r.grace, cancel).Stop()
	}
	wg.Wait()
	return merge(host, v4, v6)
}

func merge(host string, v4, v6 family) result {
	res := result{addrs: unique(slices.Concat(v4.addrs, v6.addrs)), ttl: maxTTL}
	var failure error
	for _, f := range []family{v6, v4} {
		if f.err != nil {
			failure = fmt.Errorf("%s query for %s: %w", dns.Type(f.qtype), host, f.err)
		} else {
			res.ttl = min(res.ttl, f.ttl)
		}
	}
	if len(res.addrs) > 0 {
		switch {
		case v4.err != nil:
			res.ttl = 0 // Without IPv6 this result is a failure, and failures are not kept.
		case v6.err != nil:
			res.ttl = min(res.ttl, maxPartialTTL)
		}
		return res
	}

	res.ttl = min(res.ttl, maxNegativeTTL)
	if !v4.soa || !v6.soa {
		res.ttl = 0 // Only an SOA says how long an absence lasts, and a failure has none.
	}
	res.reason = policy.Unresolvable
	switch {
	case v4.nxdomain || v6.nxdomain:
		res.detail = host + " does not exist (NXDOMAIN)"
	case failure != nil:
		res.reason = policy.DNSFailure
		res.detail = failure.Error()
	default:
		res.detail = host + " has no A or AAAA record"
	}
	return res
}

// unique keeps the server's order, which may be its way of spreading load. It
// leaves no spare capacity, so callers that append do not share memory.
func unique(addrs []netip.Addr) []netip.Addr {
	seen := make(map[netip.Addr]bool, len(addrs))
	return slices.Clip(slices.DeleteFunc(addrs, func(a netip.Addr) bool {
		repeated := seen[a]
		seen[a] = true
		return repeated
	}))
}
