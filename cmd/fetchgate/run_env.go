package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/proxy"
)

// environment returns the command's variables. If a host is inspected, it gives cfg a CA
// for this one run, whose key is never written, and has the command trust it.
func (o *runOptions) environment(
	cmd *cobra.Command, cfg *proxy.Config, secrets run.Secrets, caDir *caFolder,
) ([]string, error) {
	warn := func(message string) { cli.Say(cmd, "warning: %s", message) }
	spec := run.EnvSpec{
		Inherited: run.ParseEnv(os.Environ()),
		Policy:    cfg.Policy,
		Role:      o.role,
		Secrets:   secrets,
		Parent:    o.loginForParent(),
		Warn:      warn,
	}
	if hosts := cfg.Policy.InspectedHosts(o.role); len(hosts) > 0 {
		var err error
		if cfg.CA, err = ca.Ephemeral(hosts); err != nil {
			return nil, err
		}
		if err := caDir.create(); err != nil {
			return nil, err
		}
		spec.Trust = func(env run.Env) (run.Env, error) {
			options := trust.Options{Dir: caDir.path, Env: env, Confined: o.files.isOn(), Warn: warn}
			return trust.Install(cfg.CA, options)
		}
	}
	env, err := run.NewEnv(spec)
	return env.List(), err
}

// warnIfNested gives the cause of the DNS failures that are to come.
func warnIfNested(cmd *cobra.Command) {
	if sandbox.Nested() {
		cli.Say(cmd, "warning: %s", sandbox.NestedAdvice)
	}
}
