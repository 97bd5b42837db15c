// Package resolver finds the addresses of names that the policy has admitted.
//
// It has the policy judge a name's aliases. Every address in an answer is handed on,
// and the caller must have the policy judge them each time, cached or not. It asks only
// the servers it was given, for exactly the name admitted. It has no search list,
// and takes answers from a hosts file only if it is given one.
//
// Start at [Resolver.Lookup]. A name that is not cached is asked for in both families
// (result.go), along its CNAME chain (chain.go), of one server after another
// (failover.go), and each reply is checked against its question (exchange.go).
//
// Only the names in the example will stay as they are. The rest serve fetchgate's commands.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	lookupTimeout = 5 * time.Second        // for a name, all queries included
	hedgeDelay    = 750 * time.Millisecond // before the question is sent again
	familyGrace   = time.Second            // for AAAA, once A has addresses
	maxFailures   = 2                      // of one server, after which a question is not put to it again
	maxHops       = 16                     // CNAME records in a chain

	maxCachedNames      = 10_000
	maxCachedAddrs      = 64   // a larger answer is used but not kept
	maxCachedAliasBytes = 2048 // likewise
	maxTTL              = 5 * time.Minute
	maxNegativeTTL      = 30 * time.Second
	maxPartialTTL       = 5 * time.Second // when AAAA failed
)

// Config is the input to [New].
type Config struct {
	// Servers are recursive name servers, in order of preference.
	Servers []netip.AddrPort
	// Hosts, if set, is asked first. A name that it has causes no query.
	Hosts *Hosts
	// Observe, if set, is called once for each Lookup that needs DNS or its cache,
	// whatever the outcome, on the caller's goroutine.
	Observe func(cached bool, took time.Duration)
}

// A Resolver looks names up and caches the answers. It is safe for concurrent
// use, and holds no socket or goroutine while no query is under way.
type Resolver struct {
	servers   []netip.AddrPort
	hosts     *Hosts
	preferred atomic.Int64 // index of the last server that worked
	observe   func(cached bool, took time.Duration)
	cache     *cache
	flights   singleflight.Group

	// These are fields so that tests need not race the real clock.
	timeout, hedge, grace time.Duration
	now                   func() time.Time
}

// New returns a Resolver that asks c.Servers, of which there must be at least one.
func New(c Config) (*Resolver, error) {
	if len(c.Servers) == 0 {
		return nil, errors.New("no DNS servers given")
	}
	for _, s := range c.Servers {
		if !s.IsValid() || s.Port() == 0 {
			return nil, fmt.Errorf("DNS server %q needs an address and a port", s)
		}
	}
	if c.Observe == nil {
		c.Observe = func(bool, time.Duration) {}
	}
	return &Resolver{
		servers: slices.Clone(c.Servers),
		hosts:   c.Hosts,
		observe: c.Observe,
		cache:   newCache(),
		timeout: lookupTimeout,
		hedge:   hedgeDelay,
		grace:   familyGrace,
		now:     time.Now,
	}, nil
}

// Lookup returns the addresses of a's host, IPv4 first and without duplicates.
// The slice is shared and must not be modified. An IP literal causes no query.
//
// Every error matches a [*policy.Refusal] under [errors.As], with the reason
// [policy.Unresolvable], [policy.DNSFailure], or [policy.Denylisted] if a CNAME leads to
// a denied name. If ctx ends first, Lookup returns at once with an error that also
// matches ctx.Err(); the query carries on for other callers and the cache.
func (r *Resolver) Lookup(ctx context.Context, a policy.Admitted) ([]netip.Addr, error) {
	answer, err := r.Answer(ctx, a)
	return answer.Addrs, err
}

// Answer is Lookup for a caller that keeps the aliases, for a later policy to judge.
func (r *Resolver) Answer(ctx context.Context, a policy.Admitted) (policy.Answer, error) {
	answer, err := r.lookUp(ctx, a.Target())
	if denied := a.CheckAliases(answer.Aliases); denied != nil {
		return policy.Answer{}, denied
	}
	if err != nil {
		r.hosts.explain(a.Target().Host(), err)
	}
	return answer, err
}

// LookupParent is Lookup for a parent proxy, whose name comes from the operator and needs
// no policy to admit it. It must never be given a name that a client chose.
func (r *Resolver) LookupParent(ctx context.Context, target policy.Target) ([]netip.Addr, error) {
	answer, err := r.lookUp(ctx, target)
	return answer.Addrs, err
}

func (r *Resolver) lookUp(ctx context.Context, target policy.Target) (policy.Answer, error) {
	host := target.Host()
	if host == "" {
		return policy.Answer{}, &policy.Refusal{Reason: policy.Unresolvable, Detail: "no host was admitted"}
	}
	if addr := target.Addr(); addr.IsValid() {
		return policy.Answer{Addrs: []netip.Addr{addr}}, nil
	}
	if addrs := r.hosts.Addresses(host); addrs != nil {
		return policy.Answer{Addrs: addrs}, nil
	}

	start := r.now()
	if res, ok := r.cache.get(host, start); ok {
		r.observe(true, r.now().Sub(start))
		return res.unpack()
	}
	answer, err := r.await(ctx, host)
	r.observe(false, r.now().Sub(start))
	return answer, err
}

// await joins the query under way for host, or starts one.
func (r *Resolver) await(ctx context.Context, host string) (policy.Answer, error) {
	if ctx.Err() == nil {
		flight := r.flights.DoChan(host, func() (any, error) { return r.refresh(host), nil })
		select {
		case done := <-flight:
			return done.Val.(result).unpack()
		case <-ctx.Done():
		}
	}
	refusal := &policy.Refusal{Reason: policy.DNSFailure, Detail: "stopped waiting for " + host}
	return policy.Answer{}, fmt.Errorf("%w: %w", refusal, ctx.Err())
}

// refresh resolves host and caches the result. It belongs to no one caller, so
// it has a deadline of its own.
func (r *Resolver) refresh(host string) result {
	start := r.now()
	// Another flight may have landed since the caller missed the cache.
	if res, ok := r.cache.get(host, start); ok {
		return res
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	res := r.resolve(ctx, host)
	if res.ttl > 0 && res.fitsCache() {
		r.cache.put(host, res, start.Add(res.ttl))
	}
	return res
}
