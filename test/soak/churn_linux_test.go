package soak

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A kind is a way to use the proxy, with its share of the mix and what must come of it.
type kind struct {
	share   int
	letter  byte
	outcome outcome
	record  string
	try     func(host string) outcome
}

func (s *testbed) mix() (mix []kind) {
	abort := func(first func(host string) string, answer string) func(string) outcome {
		return func(host string) outcome {
			return s.connect(host, s.origin.port, func(conn net.Conn) outcome {
				defer reset(conn)
				return exchange(conn, first(host), answer)
			})
		}
	}
	for _, k := range []kind{
		{45, 'n', served, "connect allow", s.ping},
		{1, 'n', served, "connect allow", func(h string) outcome { return s.tunnel(h, s.helloFor(h), bulk) }},
		{2, 'n', served, "connect allow", s.fetch},
		{2, 'n', served, "connect allow", abort(func(h string) string { return s.helloFor(h) + rig.TLSRecord(rig.ApplicationData, "early") + bulk }, serverHello)},
		{1, 'n', served, "request allow", func(h string) outcome {
			return s.ask(h, s.get(fmt.Sprint("https://", h, ":", s.web.Port), h), readPage)
		}},
		{1, 'n', served, "request allow", func(string) outcome { s.expectDecision(inspectedHost); return s.fetch(inspectedHost) }},
		{23, 'n', "not_allowlisted", "connect deny not_allowlisted", func(h string) outcome { return s.ping(h + ".unlisted.test") }},
		{5, 'l', "loopback", "connect deny loopback", s.ping},
		{4, 'x', "unresolvable", "connect deny unresolvable", s.ping},
		{4, 'n', cut, "connect deny sni_mismatch", func(h string) outcome { return s.tunnel(h, s.hello, "") }},
		{4, 'n', cut, "connect deny not_tls", func(h string) outcome { return s.tunnel(h, "SSH-2.0-client\r\n", "") }},
		{4, 'n', served, "connect error client_closed", abort(func(string) string { return s.hello[:100] }, "")},
		{4, 'n', "invalid_target", "connect deny invalid_target", func(h string) outcome {
			return s.ask(h, "CONNECT "+h+":443 HTTP/1.1\r\nno colon\r\n\r\n", readPage)
		}},
	} {
		for range k.share {
			mix = append(mix, k)
		}
	}
	return mix
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	rig.Slow(t)
	s := newTestbed(t).serve(t, nil)
	before, mix, records := s.atRest(t), s.mix(), map[string]int{}
	churn := func(n int) (heap int) {
		start := time.Now()
		each(t, n, func(i int) {
			k := mix[i*37%len(mix)]
			want(t, k.record, k.outcome, k.try(s.name(k.letter)))
		})
		t.Logf("%d attempts in %v", n, time.Since(start))
		for _, k := range mix {
			records[k.record] += n / len(mix)
		}
		s.settle(t, before)
		return s.liveHeap(t)
	}
	warm := churn(500) // loads the roots, and fills the runtime's free lists
	heap := churn(size(3000, 100_000))
	t.Logf("live heap %d -> %d KiB", warm>>10, heap>>10)
	if heap-warm > 768<<10 {
		t.Error("the heap has grown")
	}
	s.Stop(t)
	l := s.wantBalance(t, 0)
	records["connect allow"] += s.asked[inspectedHost] / 2
	for record, n := range records {
		if l.summaries[record] != n {
			t.Errorf("%d records are %q, want %d", l.summaries[record], record, n)
		}
	}
}

func TestManyTunnelsStayOpen(t *testing.T) {
	s := newTestbed(t).serve(t, nil)
	before, n := s.atRest(t), size(400, 8000)
	heap := s.liveHeap(t)
	held := s.hold(t, n)
	wantEchoes(t, held[:64], bulk)
	s.wantFetches(t, size(30, 1000))
	var now usage
	rig.Eventually(t, "two descriptors for each tunnel", func() bool {
		now = s.usage(t)
		return now.tunnels == n && now.descriptors == before.descriptors+2*n
	})
	t.Logf("%d tunnels: %d descriptors, resident %d -> %d MiB", n, now.descriptors, before.resident>>20, now.resident>>20)
	// A buffer kept by either direction would be 64 KiB.
	if each := (s.liveHeap(t) - heap) / n; each > 32<<10 {
		t.Errorf("an idle tunnel holds %d bytes of heap", each)
	}
	wantEchoes(t, held, "")
	closeAll(held)
	s.settle(t, before)
	s.Stop(t)
	s.wantBalance(t, 0)
}

func TestDribblersStarveNoOne(t *testing.T) {
	s := newTestbed(t).serve(t, nil)
	before, n := s.atRest(t), size(100, 1000)
	heads, hellos := make([]net.Conn, n), make([]net.Conn, n)
	each(t, n, func(i int) {
		host := s.name('n')
		conn, err := s.dial(host, strings.TrimSuffix(rig.Connect(host+":443"), "\r\n")+"Padding: ")
		if heads[i] = conn; err != nil {
			t.Error(err)
		}
		want(t, "CONNECT", served, s.connect(s.name('n'), s.origin.port, func(conn net.Conn) outcome { hellos[i] = conn; return served }))
	})
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for at := range len(s.hello) - 1 {
			for i := range n {
				_ = heads[i].SetDeadline(time.Time{})
				_ = hellos[i].SetDeadline(time.Time{})
				_, _ = io.WriteString(heads[i], "p") // the log shows any that was dropped
				_, _ = io.WriteString(hellos[i], s.hello[at:at+1])
			}
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	s.wantFetches(t, size(50, 1000))
	close(stop)
	<-stopped
	if strings.Contains(rig.ReadFile(t, s.log), "client_closed") {
		t.Error("the dribblers did not last until the fetches were done")
	}
	closeAll(append(heads, hellos...))
	s.settle(t, before)
	s.Stop(t)
	if got := s.wantBalance(t, 0).summaries["connect error client_closed"]; got != 2*n {
		t.Errorf("%d dribblers were logged or counted, want %d", got, 2*n)
	}
}
