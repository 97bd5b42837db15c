package resolver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
)

const (
	defaultPort      = 53
	maxResolvConfMiB = 1
)

// ParseServer parses IP or IP:PORT. An IPv6 address needs brackets only before
// a port. The default port is 53.
func ParseServer(s string) (netip.AddrPort, error) {
	withPort := s
	if addr, err := netip.ParseAddr(s); err == nil {
		withPort = netip.AddrPortFrom(addr, defaultPort).String()
	} else if strings.HasSuffix(s, "]") {
		withPort = fmt.Sprintf("%s:%d", s, defaultPort)
	}
	server, err := netip.ParseAddrPort(withPort)
	if err != nil || server.Port() == 0 {
		return netip.AddrPort{}, fmt.Errorf("DNS server %q is not IP or IP:PORT, such as 127.0.0.1 or [::1]:5353", s)
	}
	return server, nil
}

// SystemServers returns the name servers in a resolv.conf file, in order. Like
// the C library it skips entries that are not addresses, but it is an error if
// none is left. All other settings, such as search and ndots, are ignored.
func SystemServers(path string) ([]netip.AddrPort, error) {
	data, err := file.ReadText(path, maxResolvConfMiB)
	if err != nil {
		return nil, fmt.Errorf("reading DNS servers: %w", err)
	}
	var servers []netip.AddrPort
	var firstFault error
	for i, line := range strings.Split(string(data), "\n") {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.EqualFold(fields[0], "nameserver") {
			continue
		}
		server, err := ParseServer(fields[1])
		switch {
		case err == nil && !slices.Contains(servers, server):
			servers = append(servers, server)
		case err != nil && firstFault == nil:
			firstFault = fmt.Errorf("%s:%d: no usable nameserver: %w", path, i+1, err)
		}
	}
	switch {
	case len(servers) > 0:
		return servers, nil
	case firstFault != nil:
		return nil, firstFault
	}
	return nil, fmt.Errorf("%s: no nameserver line", path)
}
