package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/serve"
	"github.com/fetchgate/fetchgate/proxy"
)

func serveCommand() *cobra.Command {
	var shared sharedFlags
	o := serve.Options{
		Say:          say,
		DrainTimeout: 25 * time.Second,
		Proxy: proxy.Config{
			Audit:         os.Stdout,
			HeaderTimeout: proxy.DefaultHeaderTimeout,
			DialTimeout:   proxy.DefaultDialTimeout,
			IdleTimeout:   proxy.DefaultIdleTimeout,
		},
	}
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Signals = serve.CatchSignals()
			o.Metrics = serve.NewMetrics()
			if err := shared.configure(&o.Proxy, o.Metrics.ObserveLookup); err != nil {
				return err
			}
			o.Policy = shared.policy
			o.Hosts = shared.hosts
			return serve.Run(cmd.Context(), o)
		},
	}
	shared.addTo(cmd)
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&o.Listen, "listen", "127.0.0.1:3128", "`HOST:PORT` for clients")
		flags.StringVar(&o.AdminListen, "admin-listen", "",
			"`HOST:PORT` for /healthz, /readyz and /metrics (default: off)")
		flags.Var(cli.Count(&o.Proxy.MaxConnections, 1), "max-connections",
			"serve at most `N` tunnels and requests at once (default: what fits the descriptor limit)")
		flags.Var(cli.File(&o.CADir), "ca-dir",
			"inspect every host, with the CA from \"ca init\" in `DIR`; clients must trust its ca.pem")
		flags.BoolVar(&o.TrustLoopback, "trust-loopback", false,
			"let every local process spend the secrets of a policy that has no roles, as in a pod")
		flags.Var(cli.File(&o.TLSCert), "tls-cert", "listen with TLS, with the certificate in `FILE`")
		flags.Var(cli.File(&o.TLSKey), "tls-key", "the key of --tls-cert, in `FILE`")
		flags.Var(cli.File(&o.AuditLog), "audit-log",
			"append the audit log to `FILE` (default: standard output)")
		addLabels(flags, &o.Labels)
		flags.Var(timeout{value: &o.Proxy.HeaderTimeout}, "header-timeout",
			"time for a request's head, and again for the ClientHello")
		flags.Var(timeout{value: &o.Proxy.DialTimeout}, "dial-timeout", "time to connect to an origin")
		flags.Var(timeout{value: &o.Proxy.IdleTimeout}, "idle-timeout", "time that a tunnel may be silent")
		flags.Var(timeout{value: &o.DrainTimeout, zeroOK: true}, "drain-timeout",
			"time for open tunnels to finish after SIGINT or SIGTERM")
	})
	return cmd
}

// A timeout is a duration flag that cannot be negative, nor zero unless it says so.
type timeout struct {
	value  *time.Duration
	zeroOK bool
}

func (t timeout) String() string { return t.value.String() }
func (t timeout) Type() string   { return "duration" }

func (t timeout) Set(s string) error {
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 || d == 0 && !t.zeroOK {
		return errors.New("want a positive duration such as 10s or 15m")
	}
	*t.value = d
	return nil
}
