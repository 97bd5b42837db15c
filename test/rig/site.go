package rig

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Host is the name of a [Site] that is given no other.
const Host = "origin.test"

// A Site is what lies beyond the proxy: names that resolve to 127.0.0.1, a server that
// listens there, and a CA that vouches for it.
type Site struct {
	Hosts  []string
	DNS    *DNS
	CA     *CA
	Port   int
	Origin *Origin // nil if the test brought its own server
}

// NewSite starts a site with an [Origin]. A nil handler serves [Greeting].
func NewSite(t testing.TB, handler http.HandlerFunc, hosts ...string) *Site {
	t.Helper()
	s := SiteAt(t, 0, hosts...)
	s.StartOrigin(t, s.ServerConfig(t), handler)
	return s
}

// SiteAt makes a site of the test's own server, such as a [Canary].
func SiteAt(t testing.TB, port int, hosts ...string) *Site {
	t.Helper()
	if len(hosts) == 0 {
		hosts = []string{Host}
	}
	s := &Site{Hosts: hosts, DNS: NewDNS(t), CA: NewCA(t), Port: port}
	for _, host := range hosts {
		s.DNS.Set(host, "127.0.0.1")
	}
	return s
}

// ServerConfig returns a server's settings, with a new certificate for the site's hosts.
func (s *Site) ServerConfig(t testing.TB) *tls.Config {
	t.Helper()
	return s.CA.ServerConfig(t, s.Hosts...)
}

// StartOrigin moves the site to a new [Origin].
func (s *Site) StartOrigin(t testing.TB, config *tls.Config, handler http.HandlerFunc) {
	t.Helper()
	s.Origin = NewOrigin(t, config, handler)
	s.Port = s.Origin.Port
}

// At returns host:port with the site's port.
func (s *Site) At(host string) string { return fmt.Sprintf("%s:%d", host, s.Port) }

// Authority returns the host:port of the site's first host.
func (s *Site) Authority() string { return s.At(s.Hosts[0]) }

// URL returns the URL of a path on the site's first host.
func (s *Site) URL(path string) string { return "https://" + s.Authority() + path }

// Entry returns the line of an allow list that admits host at the site's port, at 127.0.0.1
// only. Each of keys is like "methods: [GET]".
func (s *Site) Entry(host string, keys ...string) string {
	entry := fmt.Sprintf("host: %s, ports: [%d], addresses: [127.0.0.1/32]", host, s.Port)
	return "  - {" + strings.Join(append([]string{entry}, keys...), ", ") + "}\n"
}

// Policy returns a policy with a [Site.Entry] for each host, from line 3.
// It ends inside the allow list, so a test can append to it.
func (s *Site) Policy(keys ...string) string {
	policy := "version: 1\nallow:\n"
	for _, host := range s.Hosts {
		policy += s.Entry(host, keys...)
	}
	return policy
}

// Options returns the options of a proxy for the site, for a test to adjust.
func (s *Site) Options(args ...string) Options {
	return Options{Site: s, Policy: s.Policy(), DNS: s.DNS.Addr, CA: s.CA, Args: args}
}

// Env leads a fetchgate to the site when its command line comes from a page or an example.
func (s *Site) Env() []string {
	return []string{"FETCHGATE_DNS=" + s.DNS.Addr, "SSL_CERT_FILE=" + s.CA.File}
}

// Serve starts a proxy that allows the site.
func (s *Site) Serve(t testing.TB, args ...string) *Proxy {
	t.Helper()
	return Serve(t, s.Options(args...))
}
