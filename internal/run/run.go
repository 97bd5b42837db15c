// Package run is "fetchgate run": it runs a command whose only network is a proxy of its own.
//
// Start at [Run], which lists the steps. The command's variables are all decided in env.go,
// and the credentials that it must not get are found in secrets.go. Below this package,
// mounts plans which files the command sees, trust makes its programs trust the run's CA,
// and sandbox starts it.
package run

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/audit/report"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/internal/serve/tune"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/proxy"
)

// exitRefused is the status for a command that succeeded, under [Options.FailOnDeny].
const exitRefused = 3

// Options describe one run. Most are the flags of the same name.
type Options struct {
	Argv []string // the command and its arguments

	// Proxy has the policy, the resolver and the parent proxy. Run adds the role, the log and the CA.
	Proxy      proxy.Config
	Role       string
	Labels     []string // each KEY=VALUE
	AuditLog   string
	HostsFile  string // the file that the resolver has read, if any
	FailOnDeny bool

	NoIsolate   bool // excludes HostPorts and Confine
	UnixSockets bool
	HostPorts   []uint16

	Confine bool
	Write   []string // only with Confine
	Read    []string // only with Confine

	Say safetext.Printer // gets the warnings and the summary
}

// Run runs the command, and returns its status as a shell would. An error is fetchgate's own.
func Run(ctx context.Context, o Options) (status int, err error) {
	// Secrets come first, since later errors quote arguments, and one of those may hold a value.
	secrets, err := o.holdSecrets()
	if err != nil {
		return 0, err
	}
	if o.Proxy.Labels, err = audit.ParseLabels(o.Labels); err != nil {
		return 0, err
	}
	if err := cli.CheckRole(o.Proxy.Policy, o.Role); err != nil {
		return 0, err
	}
	if len(o.Argv) == 0 {
		return 0, hint.Add(errors.New("there is no command"),
			"put it after --, as in: fetchgate run --allow example.com -- curl https://example.com/")
	}

	o.Proxy.Audit = io.Discard
	if o.AuditLog != "" {
		log, err := audit.OpenFile(o.AuditLog)
		if err != nil {
			return 0, err
		}
		o.Proxy.Audit = log
		stopFollowing := log.Follow(o.Say)
		defer stopFollowing()
	}
	o.warnOfVisibleCredentials(secrets)
	if o.Confine && !isFolder(os.TempDir()) {
		if err := os.Setenv("TMPDIR", defaultTempFolder); err != nil {
			return 0, err
		}
	}
	var caDir caFolder
	defer caDir.remove()
	env, err := o.environment(secrets, &caDir)
	if err != nil {
		return 0, err
	}

	seen := &summarizer{summary: report.NewSummary()}
	o.Proxy.OnRecord = seen.add
	o.Proxy.Role = &o.Role
	server, err := proxy.New(o.Proxy)
	if err != nil {
		return 0, err
	}

	spec := sandbox.Spec{Argv: o.Argv, Level: o.level(), HostPorts: o.HostPorts}
	spec.BeforeStop = pauseFetches(ctx, server, o.Say)
	if spec.Files, err = o.planFiles(caDir.path); err != nil {
		return 0, err
	}
	served := make(chan error, 1)
	status, err = sandbox.Run(spec, env, func(listeners sandbox.Listeners) {
		caDir.releaseSignals()
		if sandbox.Nested() {
			o.Say("warning: %s", sandbox.NestedAdvice)
		}
		if secrets.InUse() || o.parentLogin().User != nil {
			sandbox.ForbidCoreDump()
		}
		go tune.Cores(ctx)
		server.ServeHostPorts(listeners.HostPorts)
		go func() { served <- server.Serve(listeners.Proxy) }()
	})
	if err != nil {
		return 0, err
	}

	finishFetches(ctx, server, o.Say)
	err = errors.Join(drainRun(ctx, server, status, o.Say), <-served)
	for _, line := range seen.lines() {
		o.Say("%s", line)
	}
	if status == 0 && o.FailOnDeny && seen.denied.Load() {
		status = exitRefused
	}
	return status, err
}

func (o Options) level() sandbox.Level {
	switch {
	case o.NoIsolate:
		o.Say("warning: with --no-isolate the command is not confined, and can go round the proxy")
		return sandbox.Unconfined
	case o.UnixSockets:
		return sandbox.UnixSockets
	}
	return sandbox.Isolated
}

// environment returns the command's variables. If a host is inspected, it gives the proxy a CA
// for this one run, whose key is never written, and has the command trust it.
func (o *Options) environment(secrets Secrets, caDir *caFolder) ([]string, error) {
	warn := func(message string) { o.Say("warning: %s", message) }
	spec := EnvSpec{
		Inherited: ParseEnv(os.Environ()),
		Policy:    o.Proxy.Policy,
		Role:      o.Role,
		Secrets:   secrets,
		Parent:    o.parentLogin(),
		Warn:      warn,
	}
	if hosts := o.Proxy.Policy.InspectedHosts(o.Role); len(hosts) > 0 {
		var err error
		if o.Proxy.CA, err = ca.Ephemeral(hosts); err != nil {
			return nil, err
		}
		if err := caDir.create(); err != nil {
			return nil, err
		}
		spec.Trust = func(env Env) (Env, error) {
			options := trust.Options{Dir: caDir.path, Env: env, Confined: o.Confine, Warn: warn}
			return trust.Install(o.Proxy.CA, options)
		}
	}
	env, err := NewEnv(spec)
	return env.List(), err
}
