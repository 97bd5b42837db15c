// Package serve runs the proxy as a service: it listens, follows its files, answers probes
// and Prometheus, and drains on a signal. Start at [Run].
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/serve/tune"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

// Options describe a service. A file or an admin address that is "" is not used.
type Options struct {
	Proxy   proxy.Config    // has the loaded policy, the resolver and the default audit log
	Policy  policy.Config   // says how to load the policy again
	Hosts   *resolver.Hosts // those of that resolver
	Metrics *Metrics
	Signals Signals
	Say     safetext.Printer

	Listen       string
	AdminListen  string
	TLSCert      string
	TLSKey       string
	CADir        string
	AuditLog     string
	Labels       []string // each KEY=VALUE
	DrainTimeout time.Duration

	// TrustLoopback lets every client on loopback spend the secrets of a policy without roles.
	TrustLoopback bool
}

// A service is the state of one call of [Run].
type service struct {
	Options
	server      *proxy.Server
	certificate *file.Live[*tls.Certificate] // nil without TLS
	inForce     *policy.Policy
	saidUnread  bool
}

// Run serves until a signal stops it or a listener fails. An error that [cli.Fail] has not
// marked is a mistake in the options.
func Run(ctx context.Context, o Options) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &service{Options: o, inForce: o.Proxy.Policy}
	cfg := &s.Proxy
	cfg.Metrics = o.Metrics
	if o.CADir != "" {
		if cfg.CA, err = ca.Load(o.CADir); err != nil {
			return err
		}
		cfg.OnRecord = o.distrustReporter()
	}

	ln, err := listen(ctx, "--listen", o.Listen)
	if err != nil {
		return err
	}
	defer ln.Close()
	if o.TLSCert != "" || o.TLSKey != "" {
		if s.certificate, err = loadCertificate(o.TLSCert, o.TLSKey, o.Say); err != nil {
			return err
		}
		ln = withTLS(ln, s.certificate)
	}
	if err := o.checkSecretsHaveOwners(cfg.Policy); err != nil {
		return err
	}

	if o.AuditLog != "" {
		if cfg.Audit, err = o.openAuditLog(); err != nil {
			return cli.Fail(err)
		}
	}
	if cfg.Labels, err = audit.ParseLabels(o.Labels); err != nil {
		return err
	}
	if s.server, err = proxy.New(*cfg); err != nil {
		return err
	}

	failed := make(chan error, 2)
	if o.AdminListen != "" {
		adminLn, err := listen(ctx, "--admin-listen", o.AdminListen)
		if err != nil {
			return err
		}
		defer adminLn.Close()
		go func() { failed <- s.serveAdmin(adminLn) }()
		o.Say("admin endpoints at %s", adminLn.Addr())
	}
	tune.Heap()
	go tune.Cores(ctx)
	warnOfNoLogin(o.Say, cfg.Policy)
	s.sayWhatIsUnread(cfg.Policy)
	if cfg.CA != nil {
		go ca.WatchExpiry(ctx, cfg.CA.Leaf, o.Say)
	}
	go s.followFiles(ctx)
	go func() { failed <- s.server.Serve(ln) }()
	o.Say("listening on %s", ln.Addr())

	select {
	case err = <-failed:
	case <-o.Signals.stop:
	}
	return cli.Fail(errors.Join(err, o.shutDown(ctx, s.server)))
}

// openAuditLog opens the log, and opens it again on SIGHUP or when it is moved. The log is
// never closed, since that could wait for a write that is stuck.
func (o Options) openAuditLog() (*audit.File, error) {
	log, err := audit.OpenFile(o.AuditLog)
	if err != nil {
		return nil, err
	}
	log.Follow(o.Say)
	go func() {
		for range o.Signals.reopen {
			if err := log.Reopen(); err != nil {
				o.Say("error: reopening failed, and the old file stays in use: %w", err)
			}
		}
	}()
	return log, nil
}

// shutDown drains the server. A second signal ends the wait.
func (o Options) shutDown(ctx context.Context, server *proxy.Server) error {
	ctx, cancel := context.WithTimeout(ctx, o.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-o.Signals.stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	said := make(chan struct{})
	go func() {
		defer close(said)
		o.Say("stopping; open connections have %s to finish", o.DrainTimeout)
	}()
	select {
	case <-said:
	case <-time.After(100 * time.Millisecond): // Standard error may be blocked.
	}
	return server.Shutdown(ctx)
}

// Signals holds the signals that have been caught, until [Run] acts on them.
type Signals struct{ stop, reload, reopen <-chan os.Signal }

// CatchSignals is to be called before the policy is loaded, so that a signal that comes
// meanwhile does not kill the process.
func CatchSignals() Signals {
	catch(syscall.SIGPIPE) // If the log's reader goes away, the write must fail instead.
	return Signals{
		stop:   catch(syscall.SIGINT, syscall.SIGTERM),
		reload: catch(syscall.SIGHUP),
		reopen: catch(syscall.SIGHUP),
	}
}

func catch(signals ...os.Signal) <-chan os.Signal {
	caught := make(chan os.Signal, len(signals))
	signal.Notify(caught, signals...)
	return caught
}
