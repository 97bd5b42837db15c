package resolver

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/policy"
)

func TestNewNeedsServers(t *testing.T) {
	for _, servers := range [][]netip.AddrPort{nil, {{}}, {netip.MustParseAddrPort("127.0.0.1:0")}} {
		if _, err := New(Config{Servers: servers}); err == nil {
			t.Errorf("New accepted %v", servers)
		}
	}
}

func TestOnlyAdmittedNamesAreQueried(t *testing.T) {
	s := serve(t, healthy().handle)
	r := patient(t, s)
	r.observe = func(bool, time.Duration) { t.Error("observed something that is not a name") }
	for want, a := range map[string]policy.Admitted{
		"unresolvable: no host was admitted": {},
		"[8.8.8.8]":                          admit(t, "8.8.8.8"), // only returned, never dialled
	} {
		if got := outcome(r.Lookup(t.Context(), a)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	s.expectQueries(t, 0)
}

func TestObserve(t *testing.T) {
	var got []bool
	r, err := New(Config{
		Servers: []netip.AddrPort{serve(t, script{"a.test.": a1}.handle).addr},
		Observe: func(cached bool, _ time.Duration) { got = append(got, cached) },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"a.test", "a.test", "failing.test"} {
		_, _ = r.Lookup(t.Context(), admit(t, host))
	}
	if want := []bool{false, true, false}; !slices.Equal(got, want) {
		t.Errorf("observed cached = %v, want %v", got, want)
	}
}

// The server holds its replies until both families have been asked for, and
// the caller who started the query has left.
func TestCallersShareAQuery(t *testing.T) {
	held, release := context.WithCancel(t.Context())
	s := serve(t, func(w dns.ResponseWriter, q *dns.Msg) {
		<-held.Done()
		healthy().handle(w, q)
	})
	r, a := patient(t, s), admit(t, "a.test")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	left := make(chan error, 1)
	go func() { _, err := r.Lookup(ctx, a); left <- err }()
	eventually(t, "both queries", func() bool { return s.queries.Load() == 2 })

	var begun, finished sync.WaitGroup
	for range 50 {
		begun.Add(1)
		finished.Go(func() {
			begun.Done()
			if got := outcome(r.Lookup(t.Context(), a)); got != both {
				t.Errorf("got %s, want %s", got, both)
			}
		})
	}
	begun.Wait()
	leave()
	var refusal *policy.Refusal
	if err := <-left; !errors.Is(err, context.Canceled) || !errors.As(err, &refusal) {
		t.Errorf("the caller who left got %v", err)
	}
	release()
	finished.Wait()
	r.refresh("a.test") // as a caller would who missed the cache just too early
	s.expectQueries(t, 2)
}

func TestCallersCannotAffectEachOther(t *testing.T) {
	r := patient(t, serve(t, script{"a.test.": a1 + "|" + a1, "b.test.": zone}.handle))
	if addrs, err := r.Lookup(t.Context(), admit(t, "a.test")); err != nil || cap(addrs) != 1 {
		t.Errorf("got %v with capacity %d, %v", addrs, cap(addrs), err)
	}
	for range 2 {
		var refusal *policy.Refusal
		if _, err := r.Lookup(t.Context(), admit(t, "b.test")); !errors.As(err, &refusal) || refusal.Hint != "" {
			t.Fatalf("got %#v, want a new refusal", err)
		}
		refusal.Hint = "changed"
	}
}

func TestCacheDropsLeastRecentlyUsed(t *testing.T) {
	c, now := newCache(), time.Now()
	for i := range 10_001 {
		c.put(strconv.Itoa(i), result{}, now.Add(time.Hour))
		c.put(strconv.Itoa(i), result{}, now.Add(time.Hour))
		c.get("0", now)
	}
	if len(c.byHost) != 10_000 || c.order.Len() != 10_000 {
		t.Errorf("the cache holds %d names in %d entries", len(c.byHost), c.order.Len())
	}
	for host, want := range map[string]bool{"0": true, "1": false, "2": true, "10000": true} {
		if _, got := c.get(host, now); got != want {
			t.Errorf("%s cached = %v, want %v", host, got, want)
		}
	}
}

func BenchmarkCacheHit(b *testing.B) {
	r, a, ctx := patient(b, serve(b, script{"a.test.": a1}.handle)), admit(b, "a.test"), b.Context()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Lookup(ctx, a); err != nil {
			b.Fatal(err)
		}
	}
}
