package main

import (
	"log"
	"net"

	"github.com/miekg/dns"
)

// startDNS serves the benchmark zone until the process exits.
func startDNS() error {
	conn, err := net.ListenPacket("udp", dnsAddr)
	if err != nil {
		return err
	}
	go func() {
		log.Print("dns: ", dns.ActivateAndServe(nil, conn, dns.HandlerFunc(answer)))
	}()
	return nil
}

// answer points every A query in the zone at an origin. Other types in the
// zone get an empty NOERROR; other names get NXDOMAIN.
func answer(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative = true
	reply.RecursionAvailable = true
	switch q := query.Question[0]; { // the server admits exactly one question
	case !dns.IsSubDomain(zone, q.Name):
		reply.Rcode = dns.RcodeNameError
	case q.Qtype == dns.TypeA:
		ip := originIP
		if dns.IsSubDomain(httpsZone, q.Name) {
			ip = httpsIP
		} else if q.Name == unopenedHost+"." {
			ip = unopenedIP
		}
		reply.Answer = []dns.RR{&dns.A{
			Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60},
			A:   net.ParseIP(ip),
		}}
	}
	_ = w.WriteMsg(reply) // a lost reply shows up as a slow or failed tunnel
}
