// Package proxy is a forward proxy that connects only where a [policy.Policy]
// allows, and writes an audit record before it forwards a byte.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/policy"
)

// The timeouts that a zero in Config stands for.
const (
	DefaultHeaderTimeout = 10 * time.Second
	DefaultDialTimeout   = 10 * time.Second
	DefaultIdleTimeout   = 15 * time.Minute
)

const (
	maxHeadBytes = 64 << 10
	headSlack    = 4 << 10 // what net/http adds to MaxHeaderBytes
)

// A Resolver finds the addresses of an admitted target, as resolver.Resolver does.
type Resolver interface {
	Lookup(context.Context, policy.Admitted) ([]netip.Addr, error)
}

// Config describes a Server. Policy, Resolver and Audit are required.
type Config struct {
	Policy   *policy.Policy
	Resolver Resolver
	Audit    io.Writer   // gets one JSON line per Write, never concurrently
	ErrorLog *log.Logger // for the server's own troubles; nil is the standard logger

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

	// Dial connects to one vetted address. Nil means TCP.
	Dial func(context.Context, netip.AddrPort) (net.Conn, error)
}

// A Server is the proxy.
type Server struct {
	cfg               Config
	rules             atomic.Pointer[rules]
	minter            *ca.Minter // nil without a CA
	log               *audit.Log
	dispatch          *goproxy.ProxyHttpServer
	front             *http.Server
	inner, innerHTTP2 *http.Server // for the requests in inspected tunnels
	metrics           *metrics
	sockets           int // that clients and origins may have between them

	ctx      context.Context // ends when draining does
	cancel   context.CancelFunc
	draining atomic.Bool
	warned   atomic.Int64 // when the log's failure was last reported, in Unix seconds

	mu       sync.Mutex
	listener net.Listener
	conns    map[*clientConn]struct{}
	flows    map[*flow]struct{}
	quotas   map[string]*quota // by role
	seated   int               // counted against MaxConnections
}

// New returns a Server that is ready to Serve.
func New(cfg Config) (*Server, error) {
	if cfg.Policy == nil || cfg.Resolver == nil || cfg.Audit == nil {
		return nil, errors.New("proxy: Policy, Resolver and Audit are required")
	}
	cfg.HeaderTimeout = cmp.Or(cfg.HeaderTimeout, DefaultHeaderTimeout)
	cfg.DialTimeout = cmp.Or(cfg.DialTimeout, DefaultDialTimeout)
	cfg.IdleTimeout = cmp.Or(cfg.IdleTimeout, DefaultIdleTimeout)
	cfg.ErrorLog = cmp.Or(cfg.ErrorLog, log.Default())
	if cfg.Dial == nil {
		cfg.Dial = dialTCP
	}
	s := &Server{cfg: cfg, conns: map[*clientConn]struct{}{}, flows: map[*flow]struct{}{}, quotas: map[string]*quota{}}
	s.fitDescriptors()
	if cfg.CA != nil {
		var err error
		if s.minter, err = ca.NewMinter(cfg.CA); err != nil {
			return nil, err
		}
	}
	if err := s.SetPolicy(cfg.Policy); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(s)
	if cfg.Metrics != nil {
		if err := cfg.Metrics.Register(s.metrics); err != nil {
			return nil, err
		}
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.log = audit.NewLog(cfg.Audit, s.logFailed)
	s.dispatch = s.newDispatcher()
	s.front = s.newHTTPServer(s.handle)
	s.front.IdleTimeout = cfg.HeaderTimeout
	s.inner = s.newHTTPServer(s.serveInspected) // idle ones go with their tunnel
	s.innerHTTP2 = s.newHTTP2Server()
	return s, nil
}

// Serve accepts clients on ln until Shutdown, and then returns nil. Call it once.
func (s *Server) Serve(ln net.Listener) error {
	s.mu.Lock()
	s.listener = ln
	s.mu.Unlock()
	if s.draining.Load() {
		return ln.Close()
	}
	go s.sweep()
	err := s.front.Serve(listener{ln, s})
	if s.draining.Load() {
		return nil
	}
	return err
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

func (s *Server) logFailed(err error) {
	s.metrics.logFailures.Inc()
	const quietSeconds = 10
	if now := time.Now().Unix(); now-s.warned.Load() >= quietSeconds {
		s.warned.Store(now)
		// Standard error may be the same stuck pipe.
		go s.cfg.ErrorLog.Printf("cannot write the audit log, so nothing new is let through: %v", err)
	}
}

// handle is the way in for every request that net/http could read.
func (s *Server) handle(w http.ResponseWriter, r *http.Request, c *clientConn) {
	if r.Method != http.MethodConnect {
		s.servePlain(w, r, c)
		return
	}
	f := s.begin(audit.Connect, c)
	badTarget := f.parse(r.RequestURI, policy.ParseAuthority) // r.Host has lost any userinfo and path
	if err := cmp.Or(f.login(r), badTarget); err != nil {
		if audit.Refusal(err).Reason != policy.AuthRequired { // git logs in on the connection that got the 407
			w.Header().Set("Connection", "close")
		}
		f.refuse(err).serve(w, r, c)
		return
	}
	c.connecting = f
	s.dispatch.ServeHTTP(&hijacker{w, c}, r)
}
