package direct

import (
	"os"
	"strings"

	"github.com/miekg/dns"
)

// A naming holds the settings of this machine that shape the names which its clients ask for.
type naming struct {
	hostname string
	search   []string // the domains that a resolver appends
	ndots    int      // A name with fewer dots is tried with those domains first.
}

func readNaming() naming {
	hostname, _ := os.Hostname() // A machine without a name looks none up.
	n := naming{hostname: canonical(hostname), ndots: 1}
	// Without the file, resolvers have only their defaults.
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		n.ndots = config.Ndots
		for _, domain := range config.Search {
			n.search = append(n.search, canonical(domain))
		}
	}
	if _, domain, found := strings.Cut(n.hostname, "."); found && len(n.search) == 0 {
		n.search = []string{domain}
	}
	return n
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// isLocal reports whether name is one of this machine's.
func (n naming) isLocal(name string) bool {
	short, _, _ := strings.Cut(n.hostname, ".")
	switch name {
	case "localhost", "localhost.localdomain", n.hostname, short, short + ".local":
		return true
	}
	return strings.HasSuffix(name, ".localhost")
}

// IsOutside reports whether a server name is given, and is not one of this machine's.
func (s *Server) IsOutside(name string) bool {
	return name != "" && !s.naming().isLocal(canonical(name))
}

// withoutSearchDomain returns name less the longest search domain that ends it, or "".
func (n naming) withoutSearchDomain(name string) (bare string) {
	for _, domain := range n.search {
		if rest, found := strings.CutSuffix(name, "."+domain); found && (bare == "" || len(rest) < len(bare)) {
			bare = rest
		}
	}
	return bare
}

// meant returns the name that a client had in mind, to which its resolver may have added a search
// domain. A wrong guess does not misdirect TLS, which goes where its server name says.
func (s *Server) meant(asked string) string {
	n := s.naming()
	bare := n.withoutSearchDomain(asked)
	if bare == "" || n.isLocal(asked) {
		return asked
	}
	bareIsAllowed := s.flows.JudgeLookup(bare) == nil
	askedIsAllowed := s.flows.JudgeLookup(asked) == nil
	dots := strings.Count(bare, ".")
	isLikely := dots > 0 && dots < n.ndots || s.standIns.knows(bare)
	if n.isLocal(bare) || bareIsAllowed && !askedIsAllowed || bareIsAllowed == askedIsAllowed && isLikely {
		return bare
	}
	return asked
}

// withoutService returns the host in a name such as _https._tcp.example.com.
func withoutService(name string) string {
	for strings.HasPrefix(name, "_") {
		_, name, _ = strings.Cut(name, ".")
	}
	return name
}

// isAboutNoHost is true for the root, reverse lookups, and resolvers' questions about their
// network. That for "local" tells them whether to use mDNS.
func isAboutNoHost(name string) bool {
	return name == "" || strings.HasSuffix(name, ".in-addr.arpa") || strings.HasSuffix(name, ".ip6.arpa") ||
		name == "ipv4only.arpa" || name == "resolver.arpa" || name == "local"
}
