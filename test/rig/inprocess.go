package rig

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
	"github.com/fetchgate/fetchgate/test/assert"
)

// PublicResolver answers every name with [PublicAddr]. Give it only to a proxy
// whose dialer cannot connect there.
type PublicResolver struct{}

// Lookup returns [PublicAddr].
func (PublicResolver) Lookup(context.Context, policy.Admitted) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(PublicAddr)}, nil
}

// Resolver returns the product's resolver, which asks only the site's name server.
func (s *Site) Resolver(t testing.TB) *resolver.Resolver {
	t.Helper()
	names, err := resolver.New(resolver.Config{Servers: []netip.AddrPort{netip.MustParseAddrPort(s.DNS.Addr)}})
	assert.Must(t, err)
	return names
}

// LoadPolicy reads the text of a policy.
func LoadPolicy(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Load(policy.Config{File: WriteFile(t, "policy.yml", text)})
	assert.Must(t, err)
	return p
}

// NewLog returns an empty file for the audit log of a [Server].
func NewLog(t testing.TB) *os.File {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "audit.jsonl"))
	assert.Must(t, err)
	t.Cleanup(func() { log.Close() })
	return log
}

// A Server is a proxy.Server. That package's own tests import this one, which therefore
// cannot name the type.
type Server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

// ServeInProcess runs a server until the test ends.
func ServeInProcess(t testing.TB, server Server, listener net.Listener) *Proxy {
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { assert.Must(t, server.Shutdown(t.Context())) })
	return ProxyAt(t, listener.Addr().String())
}
