package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// The timeouts that a zero in Config stands for.
const (
	DefaultHeaderTimeout = 10 * time.Second
	DefaultDialTimeout   = 10 * time.Second
	DefaultIdleTimeout   = 15 * time.Minute
)

// A Resolver finds the addresses of an admitted target, as resolver.Resolver does.
type Resolver interface {
	Lookup(context.Context, policy.Admitted) ([]netip.Addr, error)
}

// An aliasResolver also gives a name's aliases, so that a reload can judge them again.
type aliasResolver interface {
	Answer(context.Context, policy.Admitted) (policy.Answer, error)
}

// lookupOf returns the fullest lookup that r has.
func lookupOf(r Resolver) func(context.Context, policy.Admitted) (policy.Answer, error) {
	if full, ok := r.(aliasResolver); ok {
		return full.Answer
	}
	return func(ctx context.Context, a policy.Admitted) (policy.Answer, error) {
		addrs, err := r.Lookup(ctx, a)
		return policy.Answer{Addrs: addrs}, err
	}
}

// A Record is one line of the audit log.
type Record = audit.Record

// Config describes a Server. Policy, Resolver and Audit are required.
type Config struct {
	Policy   *policy.Policy // The values of its secrets come from the environment, or their files.
	Resolver Resolver
	Audit    io.Writer   // gets one JSON line per Write, never concurrently
	ErrorLog *log.Logger // for the server's own troubles; nil is the standard logger

	// Labels are put on every audit record.
	Labels map[string]string
	// OnRecord, if set, sees each audit record, one at a time. It must not block.
	OnRecord func(*Record)

	HeaderTimeout time.Duration // for a request's head, and again for the ClientHello
	DialTimeout   time.Duration
	IdleTimeout   time.Duration // without a byte in either direction

	// CA signs the certificates of inspected hosts. A policy that has any needs it.
	CA *tls.Certificate
	// Role, if set, is the role of every client, and none logs in. Otherwise the
	// tokens of the policy's roles are read from the environment.
	Role *string

	// MaxConnections bounds the tunnels and requests that are open at once. Zero
	// means as many as fit the limit on file descriptors.
	MaxConnections int
	// Metrics, if set, gets the server's metrics.
	Metrics prometheus.Registerer

	// Upstream, if set, is an http or https proxy through which origins are reached. It
	// may have a login. The policy says which hosts bypass it, and whether it is sent names.
	Upstream *url.URL
	// LookupParent, if set, is asked for the addresses of Upstream before the system is.
	LookupParent func(context.Context, policy.Target) ([]netip.Addr, error)
	// DialHint and LookupHint, if set, tell the operator how a parent proxy could help.
	// They are added to the records of failed dials and lookups.
	DialHint, LookupHint string

	// Dial connects to one vetted address, or to Upstream. Nil means TCP.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
}

// CheckUpstream returns the error that New would give for u as [Config.Upstream].
func CheckUpstream(u *url.URL) error {
	_, err := origin.NewParent(u, nil)
	return err
}

// withDefaults fills in the fields that are zero.
func (c Config) withDefaults(descriptors quota.Descriptors) Config {
	c.HeaderTimeout = cmp.Or(c.HeaderTimeout, DefaultHeaderTimeout)
	c.DialTimeout = cmp.Or(c.DialTimeout, DefaultDialTimeout)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, DefaultIdleTimeout)
	c.ErrorLog = cmp.Or(c.ErrorLog, log.Default())
	if c.MaxConnections <= 0 {
		c.MaxConnections = descriptors.DefaultConnections()
	}
	return c
}
