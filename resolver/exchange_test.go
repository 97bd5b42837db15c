package resolver

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
)

// A bad reply is a failure of its server, over UDP and over TCP.
func TestBadReplies(t *testing.T) {
	const other, malformed = "another question", "malformed reply"
	empty := func(m *dns.Msg, rrtype uint16) {
		m.Answer = []dns.RR{&dns.RFC3597{Hdr: dns.RR_Header{Name: "a.test.", Rrtype: rrtype, Class: dns.ClassINET}}}
	}
	for _, tc := range []struct {
		name, want string
		edit       func(*dns.Msg)
		raw        func([]byte) []byte
	}{
		{name: "QR=0", want: "not a reply", edit: func(m *dns.Msg) { m.Response = false }},
		{name: "opcode", want: "not a reply", edit: func(m *dns.Msg) { m.Opcode = dns.OpcodeNotify }},
		{name: "name", want: other, edit: func(m *dns.Msg) { m.Question[0].Name = "b.test." }},
		{name: "type", want: other, edit: func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeMX }},
		{name: "class", want: other, edit: func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }},
		{name: "no question", want: other, edit: func(m *dns.Msg) { m.Question = nil }},
		{name: "two questions", want: other, edit: func(m *dns.Msg) { m.Question = slices.Repeat(m.Question, 2) }},
		{name: "SERVFAIL", want: "SERVFAIL", edit: func(m *dns.Msg) { m.Rcode = dns.RcodeServerFailure }},
		{name: "bare REFUSED", want: "REFUSED", edit: func(m *dns.Msg) { m.Rcode, m.Question, m.Answer = dns.RcodeRefused, nil, nil }},
		{name: "extended rcode", want: "rcode 32", edit: func(m *dns.Msg) { m.SetEdns0(512, false).Rcode = 32 }},
		{name: "empty address", want: "empty A record", edit: func(m *dns.Msg) { empty(m, m.Question[0].Qtype) }},
		{name: "empty CNAME", want: "empty CNAME record", edit: func(m *dns.Msg) { empty(m, dns.TypeCNAME) }},
		{name: "always truncated", want: "truncated", edit: func(m *dns.Msg) { m.Truncated = true }},
		{name: "cut short", want: malformed + ": dns:", raw: func(b []byte) []byte { return b[:len(b)-1] }},
		{name: "fewer records than counted", want: malformed, raw: func(b []byte) []byte { b[7]++; return b }},
	} {
		for _, network := range []string{"udp", "tcp"} {
			t.Run(tc.name+"/"+network, func(t *testing.T) {
				bad := serve(t, func(w dns.ResponseWriter, q *dns.Msg) {
					m := healthy().reply(q)
					m.Truncated = network == "tcp" && overUDP(w)
					if tc.edit != nil {
						tc.edit(m)
					}
					b, err := m.Pack()
					if err != nil {
						t.Error(err)
					}
					if tc.raw != nil {
						b = tc.raw(b)
					}
					_, _ = w.Write(b)
				})
				expect(t, patient(t, bad), "dns_failure", bad.addr.String(), tc.want)
				expect(t, patient(t, bad, serve(t, healthy().handle)), both)
			})
		}
	}
}

func TestTCPAfterTruncation(t *testing.T) {
	const tcBit = 0x02
	for name, edit := range map[string]func([]byte) []byte{
		"whole records":   func(b []byte) []byte { b[2] |= tcBit; return b },
		"does not unpack": func(b []byte) []byte { b[2] |= tcBit; return b[:len(b)-1] },
		"header only":     func(b []byte) []byte { b[2] |= tcBit; return b[:12] },
		"over the buffer": func(b []byte) []byte { return append(b, make([]byte, udpBuffer)...) },
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, patient(t, serve(t, func(w dns.ResponseWriter, q *dns.Msg) {
				if !overUDP(w) {
					healthy().handle(w, q)
					return
				}
				b, _ := script{"a.test.": "a.test. 60 A 127.0.0.9"}.reply(q).Pack()
				_, _ = w.Write(edit(b))
			})), both)
		})
	}
}

func TestStrayPacketsAreSkipped(t *testing.T) {
	s := serve(t, func(w dns.ResponseWriter, q *dns.Msg) {
		_, _ = w.Write([]byte("short"))
		stray := script{"a.test.": "a.test. 60 A 127.0.0.9"}.reply(q)
		stray.Id++
		_ = w.WriteMsg(stray)
		healthy().handle(w, q)
	})
	expect(t, patient(t, s), both)
	s.expectQueries(t, 2)
}

func TestOddButUsableServers(t *testing.T) {
	for name, edit := range map[string]func(q, m *dns.Msg){
		"changes letter case": func(_, m *dns.Msg) { m.Question[0].Name = "A.TEST." },
		"has no EDNS": func(q, m *dns.Msg) {
			if q.IsEdns0() != nil {
				m.Rcode = dns.RcodeFormatError
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, patient(t, serve(t, func(w dns.ResponseWriter, q *dns.Msg) {
				m := healthy().reply(q)
				edit(q, m)
				_ = w.WriteMsg(m)
			})), both)
		})
	}
}
