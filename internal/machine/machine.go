// Package machine knows the addresses of this machine's network interfaces.
package machine

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// maxAge spares each connection the system calls that list the addresses.
const maxAge = time.Second

// Addresses follows the machine's addresses as they come and go. It is safe for concurrent use.
type Addresses struct {
	mu     sync.Mutex
	listed time.Time
	single map[netip.Addr]bool
	ranges []netip.Prefix
}

// Read lists the addresses for the first time.
func Read() (*Addresses, error) {
	a := &Addresses{}
	if err := a.list(); err != nil {
		return nil, hint.Add(fmt.Errorf("cannot list this machine's addresses, to keep clients from them: %w", err),
			"allow netlink sockets; under systemd, add AF_NETLINK to RestrictAddressFamilies")
	}
	return a, nil
}

// Contain reports whether addr, which has no zone and is not IPv4-mapped, is the machine's own.
func (a *Addresses) Contain(addr netip.Addr) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.listed) > maxAge {
		// This fails while descriptors are used up. The last list stays, and the next call tries again.
		_ = a.list()
	}
	return a.single[addr] || slices.ContainsFunc(a.ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

func (a *Addresses) list() error {
	started := time.Now()
	all, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	ranges, err := loopbackRanges()
	if err != nil {
		return err
	}
	a.listed = started
	a.ranges = ranges
	a.single = map[netip.Addr]bool{}
	for _, addr := range all {
		a.single[prefixOf(addr).Addr()] = true
	}
	return nil
}

// loopbackRanges returns the IPv4 subnets of the loopback interface, since Linux
// answers at every address in them.
func loopbackRanges() ([]netip.Prefix, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var ranges []netip.Prefix
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 {
			continue
		}
		addrs, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if r := prefixOf(addr); r.Addr().Is4() {
				ranges = append(ranges, r)
			}
		}
	}
	return ranges, nil
}

func prefixOf(addr net.Addr) netip.Prefix {
	prefix, _ := netip.ParsePrefix(addr.String()) // An interface's address is always in this form.
	return prefix
}
