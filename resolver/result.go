package resolver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/policy"
)

// A result is the outcome for a name: addresses, or the reason for none.
type result struct {
	policy.Answer
	reason policy.Reason
	detail string
	ttl    time.Duration // how long it may be cached
}

// unpack makes a new Refusal each time, since a caller may add to it. The answer has
// its aliases even if they lead to no address.
func (res result) unpack() (policy.Answer, error) {
	if len(res.Addrs) == 0 {
		return policy.Answer{Aliases: res.Aliases}, &policy.Refusal{Reason: res.reason, Detail: res.detail}
	}
	return res.Answer, nil
}

// fitsCache reports whether res is small enough to be kept.
func (res result) fitsCache() bool {
	return len(res.Addrs) <= maxCachedAddrs && len(strings.Join(res.Aliases, "")) <= maxCachedAliasBytes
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
	res := result{ttl: maxTTL}
	res.Addrs = unique(slices.Concat(v4.addrs, v6.addrs))
	res.Aliases = unique(slices.Concat(v4.aliases, v6.aliases))
	var failure error
	for _, f := range []family{v6, v4} {
		if f.err != nil {
			failure = fmt.Errorf("%s query for %s: %w", dns.Type(f.qtype), host, f.err)
		} else {
			res.ttl = min(res.ttl, f.ttl)
		}
	}
	if len(res.Addrs) > 0 {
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
func unique[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.Clip(slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	}))
}
