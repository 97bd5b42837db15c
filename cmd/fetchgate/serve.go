package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/internal/serve/tune"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

type serveOptions struct {
	sharedFlags
	proxy    proxy.Config
	listen   string
	admin    string
	auditLog string
	caDir    string
	tlsCert  string
	tlsKey   string
	drain    time.Duration
	labels   labelFlag

	followers []file.Follower // of the files that may change, other than the policy's
}

func serveCommand() *cobra.Command {
	o := &serveOptions{drain: 25 * time.Second, proxy: proxy.Config{
		HeaderTimeout: proxy.DefaultHeaderTimeout,
		DialTimeout:   proxy.DefaultDialTimeout,
		IdleTimeout:   proxy.DefaultIdleTimeout,
	}}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy",
		Long: `Run the proxy. The audit log goes to standard output, and messages to standard error.
It rereads each of its files when that changes. SIGHUP rereads them all, and reopens --audit-log.
Each flag also reads FETCHGATE_<FLAG>, such as FETCHGATE_AUDIT_LOG.`,
		Example: `  fetchgate serve --policy fetchgate.yml
  fetchgate serve --sources sources.yml --allow api.anthropic.com --audit-log audit.jsonl
  HTTPS_PROXY=http://127.0.0.1:3128 curl https://openai.com/news/`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.addTo(cmd)
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&o.listen, "listen", "127.0.0.1:3128", "`HOST:PORT` for clients")
		flags.StringVar(&o.admin, "admin-listen", "", "`HOST:PORT` for /healthz, /readyz and /metrics (default: off)")
		flags.Var(cli.Count(&o.proxy.MaxConnections, 1), "max-connections", "serve at most `N` tunnels and requests at once (default: what fits the descriptor limit)")
		flags.Var(cli.File(&o.caDir), "ca-dir", "`DIR` of the CA from \"ca init\", for a policy that has hosts inspected")
		flags.Var(cli.File(&o.tlsCert), "tls-cert", "listen with TLS, with the certificate in `FILE`")
		flags.Var(cli.File(&o.tlsKey), "tls-key", "the key of --tls-cert, in `FILE`")
		flags.Var(cli.File(&o.auditLog), "audit-log", "append the audit log to `FILE` (default: standard output)")
		o.labels.addTo(flags)
		flags.Var(timeout{value: &o.proxy.HeaderTimeout}, "header-timeout", "time for a request's head, and again for the ClientHello")
		flags.Var(timeout{value: &o.proxy.DialTimeout}, "dial-timeout", "time to connect to an origin")
		flags.Var(timeout{value: &o.proxy.IdleTimeout}, "idle-timeout", "time that a tunnel may be silent")
		flags.Var(timeout{value: &o.drain, zeroOK: true}, "drain-timeout", "time for open tunnels to finish after SIGINT or SIGTERM")
	})
	return cmd
}

func (o *serveOptions) run(cmd *cobra.Command) (err error) {
	// A log reader that goes away must fail the write, not kill the process.
	notify(syscall.SIGPIPE)
	stop, reloads, reopens := notify(syscall.SIGINT, syscall.SIGTERM), notify(syscall.SIGHUP), notify(syscall.SIGHUP)

	stats := serve.NewMetrics()
	cfg := o.proxy
	cfg.Audit, cfg.Metrics = cmd.OutOrStdout(), stats
	if err := o.configure(cmd, &cfg, stats.ObserveLookup); err != nil {
		return err
	}
	if o.caDir != "" {
		if cfg.CA, err = ca.Load(o.caDir); err != nil {
			return err
		}
	}
	ln, err := listen(cmd.Context(), "--listen", o.listen)
	if err != nil {
		return err
	}
	defer ln.Close()
	if ln, err = o.withTLS(cmd, ln); err != nil {
		return err
	}
	if err := checkExposure(ln.Addr(), cfg.Policy); err != nil {
		return err
	}
	if o.auditLog != "" {
		log, err := audit.OpenFile(o.auditLog) // left open, since closing could wait for a stuck write
		if err != nil {
			return cli.Fail(err)
		}
		cfg.Audit = log
		go reopen(cmd, log, reopens)
		log.Follow(sayTo(cmd)) // never stopped, for the same reason
	}
	if cfg.Labels, err = audit.ParseLabels(o.labels); err != nil {
		return err
	}
	server, err := proxy.New(cfg)
	if err != nil {
		return err
	}

	ready := func() error {
		if err := server.Ready(); err != nil || cfg.CA == nil {
			return err
		}
		return ca.CheckExpiry(cfg.CA.Leaf, time.Now())
	}
	failed := make(chan error, 2)
	if o.admin != "" {
		adminLn, err := listen(cmd.Context(), "--admin-listen", o.admin)
		if err != nil {
			return err
		}
		defer adminLn.Close()
		go func() { failed <- serve.Serve(adminLn, ready, stats, cfg.ErrorLog) }()
		cli.Say(cmd, "admin endpoints at %s", adminLn.Addr())
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	tune.Heap()
	go tune.Cores(ctx)
	warnOfAccess(cmd, ln.Addr(), cfg.Policy)
	if cfg.CA != nil {
		go ca.WatchExpiry(ctx, cfg.CA.Leaf, sayTo(cmd))
	}
	o.followers = append(o.followers, credentialFiles{server})
	o.followers = append(o.followers, o.hosts.Followers(sayTo(cmd))...)
	go func(loaded *policy.Policy) {
		// The policy comes last, so that its message says that a SIGHUP has been dealt with.
		followers := append(o.followers, o.watchPolicy(cmd, server, loaded, ln.Addr(), stats))
		file.Follow(ctx, reloads, followers...)
	}(cfg.Policy)
	go func() { failed <- server.Serve(ln) }()
	cli.Say(cmd, "listening on %s", ln.Addr())
	select {
	case err = <-failed:
	case <-stop:
	}
	return cli.Fail(errors.Join(err, o.shutDown(cmd, server, stop)))
}

// sayTo returns a function that prints a message on cmd's standard error.
func sayTo(cmd *cobra.Command) safetext.Printer {
	return func(format string, args ...any) { cli.Say(cmd, format, args...) }
}

func notify(signals ...os.Signal) <-chan os.Signal {
	c := make(chan os.Signal, len(signals))
	signal.Notify(c, signals...)
	return c
}

// shutDown drains the server. A second signal ends the wait.
func (o *serveOptions) shutDown(cmd *cobra.Command, server *proxy.Server, stop <-chan os.Signal) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), o.drain)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	said := make(chan struct{})
	go func() {
		defer close(said)
		cli.Say(cmd, "stopping; open connections have %s to finish", o.drain)
	}()
	select {
	case <-said:
	case <-time.After(100 * time.Millisecond): // standard error may be blocked
	}
	return server.Shutdown(ctx)
}

func listen(ctx context.Context, flag, addr string) (net.Listener, error) {
	if _, _, err := splitAddr(addr); err != nil {
		return nil, hint.Add(fmt.Errorf("%s: %w", flag, err), "write it like 127.0.0.1:3128")
	}
	lc := net.ListenConfig{KeepAlive: -1} // the proxy turns it on for the tunnels that last
	lc.SetMultipathTCP(false)             // it costs each connection time, and no client here gains
	ln, err := lc.Listen(ctx, "tcp", addr)
	return ln, cli.Fail(err)
}
