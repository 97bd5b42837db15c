package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/run"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

var errSecretsUnconfined = hint.Add(errors.New("--no-isolate cannot be used with secrets, "+
	"since the command could read them from fetchgate's process"),
	"leave out --no-isolate, or keep the secrets in a \"fetchgate serve\" that another user runs")

// holdSecrets reads the policy's secrets, if this run can keep them from its command.
func (o *runOptions) holdSecrets(p *policy.Policy) (run.Secrets, error) {
	secrets, err := run.ReadSecrets(p, o.role, o.files.isOn())
	if err != nil {
		return run.Secrets{}, err
	}
	if o.noIsolate && secrets.InUse() {
		return run.Secrets{}, errSecretsUnconfined
	}
	return secrets, secrets.CheckArguments(os.Args[1:])
}

// warnOfAncestors reports a value that a caller such as "sh -c" or sudo shows in /proc.
func warnOfAncestors(cmd *cobra.Command, secrets run.Secrets) {
	if !secrets.InUse() {
		return
	}
	for _, s := range secrets.FindIn(strings.Join(sandbox.AncestorArguments(), "\x00")) {
		cli.Say(cmd, "warning: %s has its value in the arguments of a process that started "+
			"fetchgate, where the command can read it; export the variable instead",
			credential.Describe(s))
	}
}
