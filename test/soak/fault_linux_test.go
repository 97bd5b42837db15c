package soak

import (
	"fmt"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

// An ordeal is a proxy under load, with tunnels that must outlast a fault.
type ordeal struct {
	*testbed
	load   *load
	before usage
	held   []net.Conn
}

func (s *testbed) startOrdeal(t *testing.T, held int) *ordeal {
	t.Helper()
	o := &ordeal{testbed: s, before: s.atRest(t), held: s.hold(t, held), load: s.startLoad(t, 8, 10*time.Millisecond)}
	o.load.await(t, 20, served)
	return o
}

// endure brings a fault about, and requires recovery after each time that it is healed.
func (o *ordeal) endure(t *testing.T, fault func() (heal func())) {
	t.Helper()
	for range size(1, 3) {
		heal := fault()
		wantEchoes(t, o.held, "")
		heal()
		start := time.Now()
		o.load.await(t, 20, served)
		t.Logf("20 tunnels were served %v after the fault", time.Since(start).Round(time.Millisecond))
		o.awaitReadiness(t, 200)
		o.probe(t, served)
	}
	o.load.stop()
	closeAll(o.held)
	o.settle(t, o.before)
	o.Stop(t)
	if t.Logf("the load met %v", o.load.outcomes); o.load.count(stalled)+o.load.count("wrong bytes") > 0 {
		t.Error("a client was left waiting, or got wrong bytes")
	}
}

// probe requires an outcome of new tunnels, and that no refused one reaches the origin.
func (o *ordeal) probe(t *testing.T, result outcome) {
	t.Helper()
	each(t, 16, func(int) {
		host := o.name('n')
		want(t, host, result, o.ping(host))
		if _, seen := o.origin.seen.Load(host); seen && result != served && result != cut {
			t.Errorf("%s reached the origin", host)
		}
	})
}

func TestDNSFaults(t *testing.T) {
	for name, tt := range map[string]struct {
		mood mood
		want outcome
	}{
		"dead":      {silent, "dns_failure"},
		"slow":      {slow, served},
		"rebinding": {rebinding, "loopback"},
		"forging":   {forging, "dns_failure"},
		"garbling":  {garbling, "dns_failure"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newTestbed(t).serve(t, nil).startOrdeal(t, 1)
			canary := rig.NewCanary(t, fmt.Sprint(forbiddenIP, ":", o.origin.port), nil)
			o.endure(t, func() func() {
				heal := o.dns.set(tt.mood)
				o.probe(t, tt.want)
				o.awaitReadiness(t, 200)
				return heal
			})
			canary.WantNoConnection(t)
			o.wantBalance(t, 0)
		})
	}
}

func TestOriginResets(t *testing.T) {
	o := newTestbed(t).serve(t, nil).startOrdeal(t, 1)
	o.endure(t, func() func() {
		heal := o.origin.set(resetting)
		o.load.await(t, 50, cut)
		return heal
	})
	o.wantBalance(t, 0)
}

func TestOriginStalls(t *testing.T) {
	o := newTestbed(t, "--idle-timeout=4s").serve(t, nil).startOrdeal(t, 0)
	o.endure(t, func() func() {
		heal := o.origin.set(silent)
		o.probe(t, cut)
		return heal
	})
	if n := o.wantBalance(t, 0).summaries["close idle"]; n < 16 {
		t.Errorf("only %d tunnels were cut as idle", n)
	}
}

func TestDescriptorsRunOut(t *testing.T) {
	o := newTestbed(t).serve(t, nil).startOrdeal(t, 1)
	o.endure(t, func() func() {
		// First there are a few for clients but none for DNS, then none at all.
		heal := o.Limit(t, unix.RLIMIT_NOFILE, o.before.descriptors+4)
		o.load.await(t, 5, "dns_failure")
		complaints := len(o.Stderr())
		o.Limit(t, unix.RLIMIT_NOFILE, 0)
		rig.Eventually(t, "a complaint", func() bool { return len(o.Stderr()) > complaints })
		wantEchoes(t, o.held, bulk) // with no pipe to be had
		return heal
	})
	o.AwaitStderr(t, "too many open files", 1)
	o.wantBalance(t, 0)
}
