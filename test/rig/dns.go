package rig

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// An Answer is what the DNS server says about one name.
type Answer struct {
	Addrs   []string // loopback only: the proxy may dial them
	CNAME   string
	TTL     uint32
	Rcode   int
	TCPOnly bool    // truncate over UDP
	Then    *Answer // takes over after one A query
}

// A DNS is a name server on loopback, UDP and TCP. Other names are NXDOMAIN.
type DNS struct {
	Addr string

	mu      sync.Mutex
	answers map[string]Answer
	queries []string
}

// NewDNS starts a name server that knows no name.
func NewDNS(t testing.TB) *DNS {
	t.Helper()
	d := &DNS{answers: map[string]Answer{}}
	var udp net.PacketConn
	var tcp net.Listener
	Eventually(t, "a port that is free for both UDP and TCP", func() bool {
		var err error
		tcp = Listen(t, "127.0.0.1:0")
		udp, err = net.ListenPacket("udp", tcp.Addr().String())
		return err == nil
	})
	d.Addr = tcp.Addr().String()
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = dns.HandlerFunc(d.serve), func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return d
}

// Set makes name resolve to addrs, with a TTL of zero.
func (d *DNS) Set(name string, addrs ...string) { d.SetAnswer(name, Answer{Addrs: addrs}) }

// SetAnswer replaces the answer for name.
func (d *DNS) SetAnswer(name string, a Answer) {
	for next := &a; next != nil; next = next.Then {
		for _, addr := range next.Addrs {
			if !net.ParseIP(addr).IsLoopback() {
				panic("rig: " + addr + " is not a loopback address; judge it with check --resolve")
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers[dns.CanonicalName(name)] = a
}

// Queries returns the questions so far, each like "A origin.test".
func (d *DNS) Queries() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.queries)
}

func (d *DNS) serve(w dns.ResponseWriter, query *dns.Msg) {
	q := query.Question[0]
	a, known := d.take(q)
	reply := new(dns.Msg).SetRcode(query, a.Rcode)
	reply.RecursionAvailable = true
	switch {
	case !known:
		reply.Rcode = dns.RcodeNameError
	case a.TCPOnly && w.LocalAddr().Network() == "udp":
		reply.Truncated = true
	default:
		reply.Answer = a.records(q)
	}
	_ = w.WriteMsg(reply) // the client may have left
}

func (d *DNS) take(q dns.Question) (Answer, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := dns.CanonicalName(q.Name)
	d.queries = append(d.queries, dns.TypeToString[q.Qtype]+" "+strings.TrimSuffix(name, "."))
	a, known := d.answers[name]
	if a.Then != nil && q.Qtype == dns.TypeA {
		d.answers[name] = *a.Then
	}
	return a, known
}

func (a Answer) records(q dns.Question) (records []dns.RR) {
	header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: a.TTL}
	if a.CNAME != "" {
		header.Rrtype = dns.TypeCNAME
		return []dns.RR{&dns.CNAME{Hdr: header, Target: dns.Fqdn(a.CNAME)}}
	}
	for _, addr := range a.Addrs {
		switch v6 := strings.Contains(addr, ":"); {
		case q.Qtype == dns.TypeA && !v6:
			records = append(records, &dns.A{Hdr: header, A: net.ParseIP(addr)})
		case q.Qtype == dns.TypeAAAA && v6:
			records = append(records, &dns.AAAA{Hdr: header, AAAA: net.ParseIP(addr)})
		}
	}
	return records
}
