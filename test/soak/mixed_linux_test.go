package soak

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetchgate/fetchgate/test/rig"
)

var seed = flag.Uint64("seed", 1, "the seed of the mixed traffic")

const tunnelledHost = "tunnelled.soak.test"

// A comparison sends the same visits through a tunnel and through an inspected host.
type comparison struct {
	*testbed
	t       *testing.T
	origins map[bool]*scriptedOrigin // by whether it offers HTTP/2

	mu    sync.Mutex
	pairs []pair
}

// A pair is one request by both routes.
type pair struct {
	visit     *visit
	tunnelled *trial
	inspected *trial
}

func TestInspectedRequestsEndAsTunnelledOnesDo(t *testing.T) {
	c := newComparison(t)
	before := c.atRest(t)
	plan := newPlanner(*seed)
	send := func(requests int) {
		start := time.Now()
		c.compareVisits(plan.visits(requests))
		t.Logf("seed %d: %d requests by each route in %v", *seed, requests, time.Since(start))
		c.settle(t, before)
	}
	send(size(800, 10_000))
	if full {
		// Until now, the runtime's free lists have grown by more than a leak would.
		warm := c.restingHeap()
		send(90_000)
		heap := c.restingHeap()
		t.Logf("live heap %d -> %d KiB", warm>>10, heap>>10)
		if heap-warm > 2<<20 {
			t.Error("the heap has grown")
		}
	}
	c.Stop(t)
	c.checkHandling()
	c.checkLog()
}

// restingHeap first waits out the 5 seconds for which net/http may keep a closed
// HTTP/2 connection.
func (c *comparison) restingHeap() int {
	time.Sleep(8 * time.Second)
	return c.liveHeap(c.t)
}

func newComparison(t *testing.T) *comparison {
	s := newTestbed(t)
	c := &comparison{testbed: s, t: t}
	c.origins = map[bool]*scriptedOrigin{
		false: newScriptedOrigin(t, s.options.CA, false),
		true:  newScriptedOrigin(t, s.options.CA, true),
	}
	s.options.Policy = fmt.Sprintf(`version: 1
allow:
  - {host: %[1]s, ports: [%[3]d, %[4]d], addresses: [127.0.0.1/32], inspect: false}
  - {host: %[2]s, ports: [%[3]d, %[4]d], addresses: [127.0.0.1/32], methods: ["*"]}
`, tunnelledHost, inspectedHost, c.origins[false].port, c.origins[true].port)
	s.serve(t, nil)
	return c
}

// fault fails the test, with all that is needed to repeat the request.
func (c *comparison) fault(p pair, problem string) {
	c.t.Helper()
	c.t.Errorf("-seed=%d: %s\nHTTP/2 is offered by the client: %t, by the origin: %t\n"+
		"request:   %+v\ntunnelled: %+v, error %v\ninspected: %+v, error %v",
		*seed, problem, p.visit.clientHTTP2, p.visit.originHTTP2, p.inspected.request,
		p.tunnelled.seen, p.tunnelled.err, p.inspected.seen, p.inspected.err)
}

func (c *comparison) compareVisits(visits []visit) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, v := range visits {
		group.Go(func() error {
			if !c.t.Failed() {
				c.compareVisit(&v)
			}
			return nil
		})
	}
	_ = group.Wait() // Faults go to the test.
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *comparison) compareVisit(v *visit) {
	tunnelled := c.play(v, tunnelledHost)
	inspected := c.play(v, inspectedHost)
	for i := range min(len(tunnelled), len(inspected)) {
		p := pair{visit: v, tunnelled: tunnelled[i], inspected: inspected[i]}
		switch {
		case !p.tunnelled.wentAsPlanned():
			c.fault(p, "the tunnelled request did not go as planned")
		case p.inspected.seen != p.tunnelled.seen:
			c.fault(p, "the routes differ")
		}
		c.mu.Lock()
		c.pairs = append(c.pairs, p)
		c.mu.Unlock()
	}
}

// wentAsPlanned keeps two routes that are wrong in the same way from passing.
func (tr *trial) wentAsPlanned() bool {
	if tr.want() != whole {
		return tr.seen.Result == tr.want()
	}
	reply := tr.replyBody()
	if tr.Method == http.MethodHead {
		reply = nil
	}
	return tr.seen.Status == tr.Status &&
		tr.seen.Reply == digestOf(reply) &&
		(tr.seen.Upload == digestOf(tr.uploadBody()) || tr.repliesEarly()) &&
		(tr.seen.Hints != "") == (tr.Hints > 0) &&
		(tr.seen.Trailer != "") == (tr.Trailer != "")
}

// play makes a visit by one route. It stops after a round that hangs.
func (c *comparison) play(v *visit, host string) []*trial {
	ctx, hangUp := context.WithCancel(c.t.Context())
	defer hangUp()
	client := c.newScriptedClient(ctx, v.clientHTTP2)
	origin := c.origins[v.originHTTP2]
	conns := new(connSet)
	var played []*trial
	for _, r := range v.rounds {
		patience, cancel := context.WithTimeout(ctx, rig.Patience)
		var trials []*trial
		for _, planned := range r.requests {
			tr := &trial{request: planned, host: host, conns: conns, patience: patience}
			trials = append(trials, tr)
		}
		playRound(client, origin, trials)
		played = append(played, trials...)
		if r.idleClose {
			conns.closeIdle(patience)
		}
		late := patience.Err() != nil
		cancel()
		if late {
			c.t.Errorf("-seed=%d: %s hung in the round of %+v", *seed, host, r.requests[0])
			break
		}
	}
	return played
}

func playRound(client *http.Transport, origin *scriptedOrigin, trials []*trial) {
	var holders, others sync.WaitGroup
	othersDone := make(chan struct{})
	for _, tr := range trials {
		tr.othersDone = othersDone
		origin.trials.Store(tr.host+tr.path(), tr)
		group := &others
		if tr.holds() {
			group = &holders
		}
		group.Go(func() { tr.run(client, origin.port) })
	}
	others.Wait()
	close(othersDone)
	holders.Wait()

	// The origin must learn of each cancel while the client's connections are still open.
	for _, tr := range trials {
		for tr.handling.Load() > 0 && tr.patience.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		if tr.handling.Load() > 0 && tr.seen.Result != hung {
			tr.seen = observation{Result: hung}
			tr.err = fmt.Errorf("the origin still waits, after the client's %w", tr.err)
		}
	}
}

// checkHandling runs last, so that it also sees a request that was repeated late.
func (c *comparison) checkHandling() {
	results := map[result]int{}
	for _, p := range c.pairs {
		results[p.inspected.seen.Result]++
		for _, tr := range []*trial{p.tunnelled, p.inspected} {
			handled := tr.handled.Load()
			if handled > 1 && !tr.idempotent() {
				c.fault(p, fmt.Sprintf("%s handled the request %d times", tr.host, handled))
			}
			_, upload := tr.originSaw()
			if upload != "" && upload != digestOf(tr.uploadBody()) {
				c.fault(p, fmt.Sprintf("%s took %s for the whole upload", tr.host, upload))
			}
		}
	}
	c.t.Logf("results: %v", results)
}

// checkLog requires one decision for each inspected request, one close for each
// allow, and the true cause of each failure.
func (c *comparison) checkLog() {
	decisions := map[string][]rig.Record{} // by path
	closes := map[string][]rig.Record{}    // by id
	summaries := map[string]int{}
	records := rig.ReadRecords(c.t, c.log)
	for _, r := range records {
		summaries[r.Summary()]++
		switch r.Event {
		case "close":
			closes[r.ID] = append(closes[r.ID], r)
		case "request":
			decisions[r.Path] = append(decisions[r.Path], r)
		}
	}
	c.t.Logf("records: %v", summaries)
	for _, r := range records {
		if r.Decision == "deny" {
			c.t.Errorf("-seed=%d: the policy allows everything, but the log has %+v", *seed, r)
		}
		if r.Decision == "allow" && len(closes[r.ID]) != 1 {
			c.t.Fatalf("-seed=%d: %d closes for %+v", *seed, len(closes[r.ID]), r)
		}
	}
	for _, p := range c.pairs {
		c.checkRecords(p, decisions[p.inspected.path()], closes)
	}
}

func (c *comparison) checkRecords(p pair, decisions []rig.Record, closes map[string][]rig.Record) {
	tr := p.inspected
	sent := int(tr.sent.Load())
	// A request that is cancelled at once may never leave the client.
	mayBeUnsent := tr.Script == cancelSoon && tr.handled.Load() == 0
	if len(decisions) > sent || len(decisions) == 0 && !mayBeUnsent {
		c.fault(p, fmt.Sprintf("sent %d times, with %d decisions", sent, len(decisions)))
	}
	if len(decisions) == 0 {
		return
	}
	last := decisions[len(decisions)-1]
	if last.Decision == "allow" {
		last = closes[last.ID][0]
	}
	blamesOrigin := last.Reason != "" && last.Reason != "client_closed"
	// Such a request can still be on its way when the origin next closes a connection.
	mayMeetClose := tr.Script == cancelSoon && p.visit.closesAfter(tr.Number)
	if blamesOrigin != (tr.want() == failed) && !mayMeetClose {
		c.fault(p, fmt.Sprintf("its last record is %q", last.Summary()))
	}
}
