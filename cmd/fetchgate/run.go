package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/proxy"
)

const (
	exitRefused  = 3
	summaryLines = 10
)

type runOptions struct {
	sharedFlags
	files                              confineOptions
	hostPorts                          hostPorts
	labels                             labelFlag
	auditLog, role                     string
	failOnDeny, unixSockets, noIsolate bool
}

func runCommand() *cobra.Command {
	o := &runOptions{}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command whose only network is the proxy",
		Long: `Run a command in a network namespace that has only loopback and the proxy, and list
what was refused when it ends. It needs Linux, but not root. --confine limits its files too.

Exit status: the command's; 3 if it succeeded but --fail-on-deny saw a refusal; 125 if
fetchgate failed; 126, 127 and 128+N as in a shell; 2 if no policy was given.`,
		Example: `  fetchgate run --allow example.com -- curl https://example.com/
  fetchgate run --sources sources.yml --allow api.anthropic.com --fail-on-deny -- claude -p "..."`,
	}
	o.addTo(cmd)
	cli.AddWithEnv(cmd, func(flags *pflag.FlagSet) {
		flags.Var(cli.File(&o.auditLog), "audit-log", "append the audit log to `FILE` (default: keep none)")
	})
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.role, "role", "", "give the command this `ROLE`, with no token (default: the top-level entries only)")
	flags.StringArrayVar(&o.policy.Secrets, "secret", nil,
		"for `NAME@HOST[,HOST]`, give the command a placeholder for the variable NAME, "+
			"and send its value only to those hosts; repeatable")
	o.files.addTo(flags)
	o.hostPorts.addTo(flags)
	o.labels.addTo(flags)
	flags.BoolVar(&o.failOnDeny, "fail-on-deny", false, "exit 3 if the command succeeded but something was refused")
	flags.BoolVar(&o.unixSockets, "allow-unix-sockets", false, "let the command use Unix sockets, such as Docker's, which may be a way out")
	flags.BoolVar(&o.noIsolate, "no-isolate", false, "only set the proxy variables, which the command can ignore")

	readEnv := cmd.PreRunE
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return ownFailure(cmp.Or(run.CheckSecretFlags(os.Args[1:]), cmd.Parent().FlagErrorFunc()(cmd, err)))
	})
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { return ownFailure(readEnv(cmd, args)) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := o.run(cmd, args)
		if err == nil && status != 0 {
			return &cli.Exit{Status: status}
		}
		return ownFailure(err)
	}
	return cmd
}

// ownFailure gives an error a status that cannot be mistaken for the command's.
func ownFailure(err error) error {
	if err == nil || errors.Is(err, errNoPolicy) {
		return err
	}
	return &cli.Exit{Status: sandbox.OwnFailure, Err: err}
}

func (o *runOptions) run(cmd *cobra.Command, argv []string) (status int, err error) {
	notify(syscall.SIGPIPE) // a closed standard error must not cost the command its status
	seen := &summarizer{summary: report.NewSummary()}
	cfg := proxy.Config{Role: &o.role, Audit: io.Discard, OnRecord: seen.add}
	if err := run.CheckSecretFlags(os.Args[1:]); err != nil {
		return 0, err
	}
	if o.noIsolate && o.files.isOn() {
		return 0, errConfineUnisolated
	}
	if o.noIsolate && len(o.hostPorts) > 0 {
		return 0, errHostPortUnisolated
	}
	if err := o.configure(cmd, &cfg, nil); err != nil {
		return 0, err
	}
	secrets, err := o.holdSecrets(cfg.Policy)
	if err != nil {
		return 0, err
	}
	if cfg.Labels, err = audit.ParseLabels(o.labels); err != nil {
		return 0, err
	}
	if err := cli.CheckRole(cfg.Policy, o.role); err != nil {
		return 0, err
	}
	if len(argv) == 0 {
		return 0, hint.Add(errors.New("there is no command"),
			"put it after --, as in: fetchgate run --allow example.com -- curl https://example.com/")
	}
	if o.auditLog != "" {
		file, err := audit.OpenFile(o.auditLog)
		if err != nil {
			return 0, err
		}
		cfg.Audit = file
		stopFollowing := file.Follow(sayTo(cmd))
		defer stopFollowing()
	}
	warnOfAncestors(cmd, secrets)
	o.warnOfVisibleLogin(cmd)
	if err := o.files.repairTempDir(); err != nil {
		return 0, err
	}
	var caDir caFolder
	defer caDir.remove()
	env, err := o.environment(cmd, &cfg, secrets, &caDir)
	if err != nil {
		return 0, err
	}
	server, err := proxy.New(cfg)
	if err != nil {
		return 0, err
	}

	spec := sandbox.Spec{Argv: argv, Level: o.level(cmd), HostPorts: o.hostPorts}
	spec.BeforeStop = pauseFetches(cmd, server)
	if spec.Files, err = o.planFiles(cfg.Policy, argv[0], caDir.path); err != nil {
		return 0, err
	}

	served := make(chan error, 1)
	status, err = sandbox.Run(spec, env, func(listeners sandbox.Listeners) {
		caDir.releaseSignals()
		warnIfNested(cmd)
		if secrets.InUse() || o.parentLogin != "" {
			sandbox.ForbidCoreDump()
		}
		go cli.TuneCores(cmd.Context())
		server.ServeHostPorts(listeners.HostPorts)
		go func() { served <- server.Serve(listeners.Proxy) }()
	})
	if err != nil {
		return 0, err
	}
	finishFetches(cmd, server)
	err = errors.Join(drainRun(cmd, status, server), <-served)
	for _, line := range seen.lines() {
		cli.Say(cmd, "%s", line)
	}
	if status == 0 && o.failOnDeny && seen.denied.Load() {
		status = exitRefused
	}
	return status, err
}

func (o *runOptions) level(cmd *cobra.Command) sandbox.Level {
	switch {
	case o.noIsolate:
		cli.Say(cmd, "warning: with --no-isolate the command is not confined, and can go round the proxy")
		return sandbox.Unconfined
	case o.unixSockets:
		return sandbox.UnixSockets
	}
	return sandbox.Isolated
}
