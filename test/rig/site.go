package rig

import (
	"fmt"
	"net/http"
	"testing"
)

// Host is the name of a [Site].
const Host = "origin.test"

// A Site is the usual scene: [Host] resolves to 127.0.0.1, where a server listens.
type Site struct {
	DNS    *DNS
	CA     *CA
	Port   int
	Origin *Origin // nil if the test brought its own server
}

// NewSite starts a site with an [Origin].
func NewSite(t testing.TB, handler http.HandlerFunc) *Site {
	t.Helper()
	s := SiteAt(t, 0)
	s.Origin = NewOrigin(t, s.CA.ServerConfig(t, Host), handler)
	s.Port = s.Origin.Port
	return s
}

// SiteAt makes a site of the test's own server, such as a [Canary].
func SiteAt(t testing.TB, port int) *Site {
	t.Helper()
	s := &Site{DNS: NewDNS(t), CA: NewCA(t), Port: port}
	s.DNS.Set(Host, "127.0.0.1")
	return s
}

// At returns host:port with the site's port.
func (s *Site) At(host string) string { return fmt.Sprintf("%s:%d", host, s.Port) }

// Authority returns the site's host:port.
func (s *Site) Authority() string { return s.At(Host) }

// URL returns the URL of a path on the site.
func (s *Site) URL(path string) string { return "https://" + s.Authority() + path }

// Policy returns a policy that allows the site, on line 3, at 127.0.0.1 only.
// It ends inside the allow list, so a test can append to it.
func (s *Site) Policy() string {
	return fmt.Sprintf("version: 1\nallow:\n  - {host: %s, ports: [%d], addresses: [127.0.0.1/32]}\n", Host, s.Port)
}

// Options returns the options of a proxy for the site, for a test to adjust.
func (s *Site) Options(args ...string) Options {
	return Options{Policy: s.Policy(), DNS: s.DNS.Addr, CA: s.CA, Args: args}
}

// Serve starts a proxy that allows the site.
func (s *Site) Serve(t testing.TB, args ...string) *Proxy {
	t.Helper()
	return Serve(t, s.Options(args...))
}
