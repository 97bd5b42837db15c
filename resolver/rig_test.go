package resolver

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/policy"
)

// patience is how long a test waits for something that must happen.
const patience = 10 * time.Second

type server struct {
	addr    netip.AddrPort
	queries atomic.Int64
}

// serve runs h on one loopback port, over UDP and TCP.
func serve(t testing.TB, h dns.HandlerFunc) *server {
	t.Helper()
	for range 20 {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err != nil {
			_ = tcp.Close()
			continue
		}
		s := &server{addr: netip.MustParseAddrPort(tcp.Addr().String())}
		for _, srv := range []*dns.Server{{Listener: tcp}, {PacketConn: udp}} {
			started := make(chan struct{})
			srv.NotifyStartedFunc = func() { close(started) }
			srv.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, q *dns.Msg) {
				s.queries.Add(1)
				h(w, q)
			})
			go func() { _ = srv.ActivateAndServe() }()
			<-started
			t.Cleanup(func() { _ = srv.Shutdown() })
		}
		return s
	}
	t.Fatal("no port is free for both UDP and TCP")
	return nil
}

// A script maps "name TYPE", or just "name", to a reply: records and at most
// one rcode, separated by "|". SILENT sends nothing. Other questions get SERVFAIL.
type script map[string]string

func (s script) reply(q *dns.Msg) *dns.Msg {
	m := new(dns.Msg).SetReply(q)
	name := strings.ToLower(q.Question[0].Name)
	text, ok := s[name+" "+dns.TypeToString[q.Question[0].Qtype]]
	if !ok {
		if text, ok = s[name]; !ok {
			text = "SERVFAIL"
		}
	}
	if text == "SILENT" {
		return nil
	}
	for part := range strings.SplitSeq(text, "|") {
		if rcode, ok := dns.StringToRcode[part]; ok {
			m.Rcode = rcode
			continue
		}
		rr, err := dns.NewRR(part)
		if err != nil {
			panic(err)
		}
		switch rr.(type) {
		case nil:
		case *dns.SOA, *dns.NS:
			m.Ns = append(m.Ns, rr)
		default:
			m.Answer = append(m.Answer, rr)
		}
	}
	return m
}

func (s script) handle(w dns.ResponseWriter, q *dns.Msg) {
	if m := s.reply(q); m != nil {
		m.Compress = true
		_ = w.WriteMsg(m)
	}
}

const (
	a1   = "a.test. 60 A 127.0.0.1"
	a6   = "a.test. 60 AAAA ::1"
	both = "[127.0.0.1 ::1]"
	zone = "test. 60 SOA ns.test. root.test. 1 1 1 1 60"
)

func healthy() script { return script{"a.test. A": a1, "a.test. AAAA": a6} }

func silent(dns.ResponseWriter, *dns.Msg) {}

func overUDP(w dns.ResponseWriter) bool { return w.RemoteAddr().Network() == "udp" }

// patient returns a Resolver whose timers do not fire unless a test shortens
// them, so that query counts are exact on a loaded machine.
func patient(t testing.TB, servers ...*server) *Resolver {
	t.Helper()
	var c Config
	for _, s := range servers {
		c.Servers = append(c.Servers, s.addr)
	}
	r, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	r.timeout, r.hedge, r.grace = patience, time.Hour, time.Hour
	return r
}

func admit(t testing.TB, host string) policy.Admitted {
	t.Helper()
	p, err := policy.Load(policy.Config{Allow: []string{"*", host}})
	if err != nil {
		t.Fatal(err)
	}
	target, err := policy.ParseURL("https://" + host + "/")
	if err != nil {
		t.Fatal(err)
	}
	a, err := p.Admit("", target)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// outcome is the addresses, or the refusal as "reason: detail".
func outcome(addrs []netip.Addr, err error) string {
	var refusal *policy.Refusal
	switch {
	case err == nil:
		return fmt.Sprint(addrs)
	case errors.As(err, &refusal) && addrs == nil:
		return refusal.Error()
	}
	return fmt.Sprintf("not a refusal: %v, %v", addrs, err)
}

// expect looks a.test up. The outcome must contain each of want.
func expect(t *testing.T, r *Resolver, want ...string) {
	t.Helper()
	got := outcome(r.Lookup(t.Context(), admit(t, "a.test")))
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Fatalf("got %s, want %s", got, w)
		}
	}
}

func (s *server) expectQueries(t *testing.T, want int64) {
	t.Helper()
	if got := s.queries.Load(); got != want {
		t.Fatalf("the server got %d queries, want %d", got, want)
	}
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}
