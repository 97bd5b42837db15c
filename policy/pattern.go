package policy

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// A pattern is an exact host, "*.suffix" or "*".
type pattern struct {
	name     string // the host, or what follows "*."; "" for "*"
	wildcard bool
	addr     netip.Addr // valid for an IP literal
}

func (p pattern) String() string {
	if !p.wildcard {
		return p.name
	}
	return strings.TrimSuffix("*."+p.name, ".")
}

func parsePattern(s string) (pattern, error) {
	if s == "*" {
		return pattern{wildcard: true}, nil
	}
	if addr, err := netip.ParseAddr(s); err == nil && addr.Is6() {
		s = "[" + s + "]"
	}
	name, wildcard := strings.CutPrefix(s, "*.")
	host, addr, err := parseHost(name)
	switch {
	case err != nil:
		return pattern{}, hint.Add(fmt.Errorf("%q is not a host pattern: %w", s, err), patternHint(s))
	case wildcard && addr.IsValid():
		return pattern{}, hint.Add(fmt.Errorf("%q puts a wildcard before an address", s),
			"remove the \"*.\"")
	}
	return pattern{name: host, wildcard: wildcard, addr: addr}, nil
}

func patternHint(s string) string {
	if t, err := parseURL(s); err == nil && t.host != "" {
		return "write only the host: " + t.host
	}
	switch {
	case strings.ContainsAny(s, " ,\n"):
		return `give each host its own "- " line, all indented alike`
	case strings.Contains(s, "/"):
		return "write only the host; a range belongs under deny, or under an entry's addresses"
	case strings.Contains(s, ":"):
		return "write a port as {host: example.com, ports: [8443]}"
	default:
		return `write example.com, or "*.example.com" for its subdomains`
	}
}

// parseRange reads an address or a CIDR range.
func parseRange(s string) (netip.Prefix, error) {
	p, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil && addr.Zone() == "" {
		p, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return p, hint.Add(fmt.Errorf("%q is not an address or a range", s),
			"write it like 10.20.0.5 or 10.20.0.0/16")
	}
	if p != p.Masked() {
		return p, hint.Addf(fmt.Errorf("%s has bits set past its length", s),
			"write %s for the range, or %s alone", p.Masked(), p.Addr())
	}
	if p.Addr().Is4In6() {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return p, nil
}

// A hostIndex finds the most specific pattern for a host in one map look-up
// per label, however many patterns it holds.
type hostIndex[T any] struct {
	exact, wildcard map[string][]T
}

func (x *hostIndex[T]) add(p pattern, v T) {
	if x.exact == nil {
		x.exact = map[string][]T{}
		x.wildcard = map[string][]T{}
	}
	m := x.exact
	if p.wildcard {
		m = x.wildcard
	}
	m[p.name] = append(m[p.name], v)
}

// exactMatch is the specificity of a pattern without a wildcard.
const exactMatch = maxNameBytes + 1

// match returns the values under the best pattern, and how specific it is.
func (x *hostIndex[T]) match(t Target) (values []T, specificity int) {
	if v, ok := x.exact[t.host]; ok {
		return v, exactMatch
	}
	for suffix := t.host; suffix != "" && !t.addr.IsValid(); {
		_, suffix, _ = strings.Cut(suffix, ".")
		if v, ok := x.wildcard[suffix]; ok {
			return v, len(suffix)
		}
	}
	return nil, -1
}

// all yields each pattern with its values, in no order.
func (x *hostIndex[T]) all() iter.Seq2[pattern, []T] {
	return func(yield func(pattern, []T) bool) {
		for name, values := range x.exact {
			if !yield(pattern{name: name}, values) {
				return
			}
		}
		for suffix, values := range x.wildcard {
			if !yield(pattern{name: suffix, wildcard: true}, values) {
				return
			}
		}
	}
}

// under returns the values of exactly this pattern.
func (x *hostIndex[T]) under(p pattern) []T {
	if p.wildcard {
		return x.wildcard[p.name]
	}
	return x.exact[p.name]
}

// A rangeIndex finds a range that holds an address in one map look-up per
// distinct prefix length.
type rangeIndex struct {
	rules   map[netip.Prefix]string
	lengths []int
}

func (x *rangeIndex) add(p netip.Prefix, rule string) {
	if x.rules == nil {
		x.rules = map[netip.Prefix]string{}
	}
	if _, ok := x.rules[p]; !ok {
		x.rules[p] = rule
	}
	if !slices.Contains(x.lengths, p.Bits()) {
		x.lengths = append(x.lengths, p.Bits())
	}
}

// match tries every spelling of a, so that NAT64 is no way round a range.
func (x *rangeIndex) match(a netip.Addr) (rule string, ok bool) {
	for _, bits := range x.lengths {
		for _, spelling := range [...]netip.Addr{a.Unmap(), destination(a)} {
			if bits > spelling.BitLen() {
				continue
			}
			p, _ := spelling.Prefix(bits) // the length was just checked
			if rule, ok := x.rules[p]; ok {
				return rule, true
			}
		}
	}
	return "", false
}
