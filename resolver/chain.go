package resolver

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// A family is what DNS said about one record type of a name.
type family struct {
	qtype    uint16
	addrs    []netip.Addr
	aliases  []string
	ttl      time.Duration // the smallest of the records used
	nxdomain bool
	soa      bool // an SOA came with the lack of addresses
	err      error
}

// follow walks the CNAME chain from name. Records of names that are not on
// the chain are ignored.
func (r *Resolver) follow(ctx context.Context, name string, qtype uint16) family {
	f := family{qtype: qtype, ttl: math.MaxInt64}
	for hops := 0; ; {
		asked := name
		reply, err := r.ask(ctx, dns.Question{Name: asked, Qtype: qtype, Qclass: dns.ClassINET})
		if err != nil {
			f.err = err
			return f
		}
		for alias := cname(reply, name); alias != nil; alias = cname(reply, name) {
			hops++
			if hops > maxHops {
				f.err = fmt.Errorf("the CNAME chain loops or has more than %d hops", maxHops)
				return f
			}
			f.limit(alias.Hdr.Ttl)
			name = alias.Target
			f.aliases = append(f.aliases, strings.ToLower(strings.TrimSuffix(name, ".")))
		}

		f.nxdomain = reply.Rcode == dns.RcodeNameError
		if !f.nxdomain {
			f.collect(reply, name)
		}
		if len(f.addrs) > 0 {
			return f
		}
		if zone := soa(reply, name); zone != nil {
			f.soa = true
			f.limit(zone.Hdr.Ttl)
			f.limit(zone.Minttl)
		}
		if f.soa || f.nxdomain || name == asked {
			return f
		}
	}
}

func (f *family) collect(reply *dns.Msg, name string) {
	for _, rr := range reply.Answer {
		if owns(name, rr) && rr.Header().Rrtype == f.qtype {
			f.addrs = append(f.addrs, address(rr))
			f.limit(rr.Header().Ttl)
		}
	}
}

func (f *family) limit(ttl uint32) {
	if ttl > math.MaxInt32 {
		ttl = 0 // RFC 2181, section 8
	}
	f.ttl = min(f.ttl, time.Duration(ttl)*time.Second)
}

// address returns the zero Addr if rr holds none. An IPv4-mapped AAAA record
// stays mapped, so that the policy sees what the server said.
func address(rr dns.RR) (addr netip.Addr) {
	switch rr := rr.(type) {
	case *dns.A:
		addr, _ = netip.AddrFromSlice(rr.A.To4())
	case *dns.AAAA:
		addr, _ = netip.AddrFromSlice(rr.AAAA)
	}
	return addr
}

// owns may fold case freely: miekg/dns escapes all but ASCII in names.
func owns(name string, rr dns.RR) bool {
	h := rr.Header()
	return h.Class == dns.ClassINET && strings.EqualFold(h.Name, name)
}

func cname(reply *dns.Msg, name string) *dns.CNAME {
	for _, rr := range reply.Answer {
		if alias, ok := rr.(*dns.CNAME); ok && owns(name, rr) {
			return alias
		}
	}
	return nil
}

// soa returns the reply's SOA for a zone that holds name, or nil.
func soa(reply *dns.Msg, name string) *dns.SOA {
	for _, rr := range reply.Ns {
		if zone, ok := rr.(*dns.SOA); ok && (zone.Hdr.Name == "." || dns.IsSubDomain(zone.Hdr.Name, name)) {
			return zone
		}
	}
	return nil
}

// isReferral reports whether the reply only names other servers to ask.
func isReferral(reply *dns.Msg, name string) bool {
	return reply.Rcode == dns.RcodeSuccess && soa(reply, name) == nil &&
		!slices.ContainsFunc(reply.Answer, func(rr dns.RR) bool { return owns(name, rr) }) &&
		slices.ContainsFunc(reply.Ns, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeNS })
}
