// Package proxy is a forward proxy that connects only where a [policy.Policy]
// allows, and writes an audit record before it forwards a byte.
//
// The names in the example are kept from release to release. Others may change.
package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/machine"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/api"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/links"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/secret"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/proxy/internal/hostport"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/metrics"
	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

const floodReportEvery = 10 * time.Second

// A Server is the proxy.
type Server struct {
	cfg         Config
	descriptors quota.Descriptors

	// Each part owns its state and its lock, and none refers back to the Server.
	log       *audit.Log
	metrics   *metrics.Collector
	quotas    *quota.Table
	flows     *flow.Table
	dialer    *origin.Dialer
	machine   *machine.Addresses
	minter    *ca.Minter // nil without a CA
	secrets   *secret.Filter
	links     *links.Filter
	filters   []forward.Filter
	http      *httpconn.Server
	hijacker  http.Handler
	hostPorts *hostport.Server                  // nil unless ServeHostPorts was called
	published *hostport.Server                  // nil unless ServePublished was called
	direct    *directServer                     // nil unless ServeDirect was called
	poller    *relay.Poller                     // nil until Serve
	listener  atomic.Pointer[httpconn.Listener] // nil until Serve

	ctx       context.Context // ends when draining does
	cancel    context.CancelFunc
	draining  atomic.Bool
	warnings  rate.Sometimes // of the log's failure
	reloading sync.Mutex     // keeps the limits and the rules of two policies from mixing
}

// New returns a Server that is ready to Serve.
func New(cfg Config) (*Server, error) {
	if cfg.Policy == nil || cfg.Resolver == nil || cfg.Audit == nil {
		return nil, errors.New("proxy: Policy, Resolver and Audit are required")
	}
	parent, err := origin.NewParent(cfg.Upstream, cfg.LookupParent)
	if err != nil {
		return nil, err
	}
	s := assemble(cfg, parent)
	if fits := s.descriptors.Connections(); s.cfg.MaxConnections > fits {
		s.cfg.ErrorLog.Printf("warning: the limit of %d file descriptors fits %d connections, not %d",
			s.descriptors, fits, s.cfg.MaxConnections)
	}
	if cfg.CA != nil {
		if s.minter, err = ca.NewMinter(cfg.CA); err != nil {
			return nil, err
		}
	}
	if s.machine, err = machine.Read(); err != nil {
		return nil, err
	}
	if err := s.SetPolicy(cfg.Policy); err != nil {
		return nil, err
	}
	if cfg.Metrics != nil {
		if err := cfg.Metrics.Register(s.metrics); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// assemble makes the parts of a Server, and connects them. parent may be nil.
func assemble(cfg Config, parent *origin.Parent) *Server {
	descriptors := quota.ReadDescriptors()
	cfg = cfg.withDefaults(descriptors)
	cfg.Policy = nil // Keeping the first policy here would keep it from being freed.
	s := &Server{cfg: cfg, descriptors: descriptors, warnings: rate.Sometimes{Interval: 10 * time.Second}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.log = audit.NewLog(cfg.Audit, audit.LogOptions{
		Labels:    cfg.Labels,
		OnRecord:  cfg.OnRecord,
		OnFailure: s.reportLogFailure,
	})
	s.metrics = metrics.New(cfg.MaxConnections, func() flow.Totals { return s.flows.Totals() })
	s.quotas = quota.NewTable(cfg.MaxConnections)
	s.secrets = secret.NewFilter(cfg.ErrorLog)
	s.links = links.NewFilter()
	// Links come first: no secret is then spent on a request whose headers are replaced,
	// and an answer is scrubbed before its links are learnt.
	s.filters = []forward.Filter{s.links, s.secrets, api.NewFilter()}
	s.flows = flow.NewTable(flow.Config{
		Log:        s.log,
		Quotas:     s.quotas,
		Lookup:     lookupOf(cfg.Resolver),
		LookupHint: cfg.LookupHint,
		Observe:    s.metrics.ObserveRecord,
		Mask:       s.secrets.Mask,
		Via:        parent.String(),
	})
	s.dialer = &origin.Dialer{
		Timeout: cfg.DialTimeout,
		Connect: cfg.Dial,
		Observe: s.metrics.ObserveDial,
		Parent:  parent,
		Hint:    cfg.DialHint,
	}
	// Idle connections to origins may take half of the sockets that tunnels leave free.
	s.dialer.CacheIdleConns(s.ctx, descriptors.Sockets()/20)
	s.http = httpconn.NewServer(cfg.HeaderTimeout, cfg.ErrorLog)
	s.hijacker = newHijacker(cfg.ErrorLog)
	return s
}

// Serve accepts clients on ln until Shutdown, and then returns nil. Call it once.
// For clients that use TLS, give it a listener from tls.NewListener.
func (s *Server) Serve(ln net.Listener) error {
	s.poller = relay.NewPoller()
	context.AfterFunc(s.ctx, s.poller.Close)
	listener := s.http.Listen(ln, httpconn.ListenerConfig{
		NewHandler: func(conn *httpconn.Conn) httpconn.Handler { return s.newClient(conn) },
		MaxSockets: s.descriptors.Sockets(),
		Origins:    s.quotas.SlotsInUse,
	})
	s.listener.Store(listener)
	if s.draining.Load() {
		listener.Close()
		return nil
	}
	go s.every(min(max(s.cfg.IdleTimeout/4, time.Millisecond), 5*time.Second), s.releaseIdle)
	go s.every(file.PollEvery, func() { s.followCredentials(file.IfChanged) })
	go s.every(floodReportEvery, s.flows.ReportFloods)
	if s.direct != nil {
		go s.acceptDirectTLS(listener)
	}
	err := s.http.Serve(listener)
	if s.draining.Load() {
		return nil
	}
	return err
}

// ServeHostPorts relays each connection to one of listeners to the same port of this
// machine's loopback, and records it. It needs [Config.Role], and returns at once.
// Call it at most once, before Shutdown.
func (s *Server) ServeHostPorts(listeners []net.Listener) {
	records := hostport.Config{Log: s.log, Role: *s.cfg.Role, PolicyHash: s.flows.Rules().Policy.Hash()}
	s.hostPorts = hostport.Start(records, listeners)
}

// releaseIdle frees what has not been used for a while.
func (s *Server) releaseIdle() {
	relay.CloseIdlePipes()
	s.flows.CutIdle(s.cfg.IdleTimeout)
}

// every calls do once in each period, until the Server has shut down.
func (s *Server) every(period time.Duration, do func()) {
	ticks := time.Tick(period)
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

// Ready returns why a new tunnel could not be served now, or nil.
func (s *Server) Ready() error {
	switch {
	case s.draining.Load():
		return errors.New("shutting down")
	case !s.log.Healthy():
		return errors.New("the audit log cannot be written")
	}
	return nil
}

func (s *Server) reportLogFailure(err error) {
	s.metrics.ObserveLogFailure()
	s.warnings.Do(func() {
		// Standard error may be the same stuck pipe, so the caller must not wait for it.
		go s.cfg.ErrorLog.Printf("cannot write the audit log, so nothing new is let through: %v", err)
	})
}
