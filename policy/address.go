package policy

import "net/netip"

// classes holds the addresses that are not public, gravest class first. The
// ranges follow IANA's special-purpose registries.
var classes = []struct {
	reason Reason
	ranges ranges
}{
	{Metadata, mustRanges(
		"169.254.169.254/32", "fd00:ec2::254/128", "fd20:ce::254/128", // AWS, GCP, Azure, Oracle
		"169.254.170.2/32", "169.254.170.23/32", "fd00:ec2::23/128", // AWS ECS and EKS credentials
		"168.63.129.16/32",                            // Azure WireServer, in public space
		"100.100.100.200/32", "fd00:100::100:200/128", // Alibaba
		"192.0.0.192/32", "fd00:c1::a9fe:a9fe/128", // Oracle
		"fd00:a9fe:a9fe::1/128", // Akamai
		"fd00:42::42/128",       // Scaleway
	)},
	{LinkLocal, mustRanges("169.254.0.0/16", "fe80::/10")},
	{Loopback, mustRanges("127.0.0.0/8", "::1/128")},
	{Private, mustRanges("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10")},
	{Reserved, mustRanges(
		"0.0.0.0/8", "192.0.0.0/24", "192.0.2.0/24", "192.31.196.0/24", "192.52.193.0/24", "192.88.99.0/24",
		"192.175.48.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"::/3", "4000::/2", "8000::/1", // all but global unicast
		"2001::/23", "2001:db8::/32", "2002::/16", "2620:4f:8000::/48", "3fff::/20",
	)},
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// destination is where a packet for a ends up: IPv4-mapped and NAT64
// addresses stand for the IPv4 address inside them.
func destination(a netip.Addr) netip.Addr {
	a = a.WithZone("").Unmap()
	if nat64.Contains(a) {
		b := a.As16()
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return a
}

// classify returns the class of a, or "" if it is public.
func classify(a netip.Addr) Reason {
	dest := destination(a)
	for _, c := range classes {
		if c.ranges.contain(dest) {
			return c.reason
		}
	}
	if !a.IsValid() || a.Zone() != "" {
		return Reserved
	}
	return ""
}

// OnMachine returns p as it judges on a machine whose own addresses isOwn knows. They are
// [Loopback], since a service that listens on every address answers there too.
func (p *Policy) OnMachine(isOwn func(netip.Addr) bool) *Policy {
	placed := *p
	placed.isOwn = isOwn
	return &placed
}

// classify returns the class of a on the policy's machine, or "" if it is public.
func (p *Policy) classify(a netip.Addr) Reason {
	class := classify(a)
	if p.isOwn != nil && graver(Loopback, class) && p.isOwn(destination(a)) {
		return Loopback
	}
	return class
}

// checkNotOwn refuses an IP literal that only the policy's machine makes [Loopback].
func (p *Policy) checkNotOwn(t Target) error {
	if !t.addr.IsValid() || p.classify(t.addr) == classify(t.addr) {
		return nil
	}
	return &Refusal{
		Reason: Loopback, Detail: t.host + " is an address of this machine",
		Hint: "use a name for it, and give that name's entry the key addresses",
	}
}

// IsNearby reports whether a client at a is on this machine or on a private network.
func IsNearby(a netip.Addr) bool {
	class := classify(a)
	// Behind a NAT64 address is a client of some other network, whatever it is called there.
	return (class == Loopback || class == Private) && !nat64.Contains(a)
}

// graver reports whether class a is reported ahead of class b.
func graver(a, b Reason) bool {
	for _, c := range classes {
		if c.reason == a || c.reason == b {
			return c.reason != b
		}
	}
	return false
}

// openable reports whether an entry's addresses key can admit a.
func openable(a netip.Addr) bool {
	class, dest := classify(a), destination(a)
	return class != Metadata && class != LinkLocal && a.IsValid() && a.Zone() == "" &&
		!dest.IsUnspecified() && !dest.IsMulticast()
}

type ranges []netip.Prefix

func mustRanges(texts ...string) ranges {
	r := make(ranges, len(texts))
	for i, text := range texts {
		r[i] = netip.MustParsePrefix(text)
	}
	return r
}

func (r ranges) contain(a netip.Addr) bool {
	for _, p := range r {
		if p.Contains(a) {
			return true
		}
	}
	return false
}
