package run

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// CheckArguments refuses a command line that holds a value, since any process can read it.
func (h Secrets) CheckArguments(args []string) error {
	for i, arg := range args {
		if found := h.FindIn(arg); len(found) > 0 {
			return hint.Add(fmt.Errorf("%s has its value in argument %d, which /proc shows to the command", credential.Describe(found[0]), i+1),
				"write the placeholder there, or let the command expand the variable, "+
					"as in: sh -c 'tool --token \"$NAME\"'")
		}
	}
	return nil
}

// CheckSecretFlags looks for values in a command line that has not been parsed. It comes
// before the messages about flags and the policy, which quote what was typed.
func CheckSecretFlags(args []string) error {
	var named Secrets
	for i, arg := range args {
		if arg == "--" {
			break
		}
		flag, text, joined := strings.Cut(arg, "=")
		if flag == "-secret" {
			return hint.Add(errors.New("-secret needs two dashes"), "write --secret NAME@HOST")
		}
		if flag != "--secret" {
			continue
		}
		if !joined && i+1 < len(args) {
			text = args[i+1]
		}
		name, _, _ := strings.Cut(text, "@")
		if isExpandedVariable(name) {
			return hint.Add(errors.New("--secret: the name is the value of a variable"),
				"write the name without $, as in GH_TOKEN@api.github.com")
		}
		s := policy.Secret{Name: name, Position: "--secret"}
		for _, value := range valuesOf(s) {
			named.own = append(named.own, heldSecret{Secret: s, value: value})
		}
	}
	return named.CheckArguments(args)
}

// isExpandedVariable reports whether name looks like what a shell makes of $NAME. Going
// on would leave the real variable with the command.
func isExpandedVariable(name string) bool {
	_, isSet := os.LookupEnv(name)
	onlyCapitals := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
	if isSet || onlyCapitals || len(name) < minSecretBytes {
		return false
	}
	return slices.ContainsFunc(os.Environ(), func(variable string) bool {
		_, value, _ := strings.Cut(variable, "=")
		return strings.TrimSpace(value) == name
	})
}

// warnOfVisibleCredentials names the copies that fetchgate cannot hide, such as those that
// a caller like "sh -c" or sudo shows in /proc.
func (o Options) warnOfVisibleCredentials(secrets Secrets) {
	login := o.parentLogin()
	if !secrets.InUse() && login.User == nil {
		return
	}
	arguments := strings.Join(sandbox.AncestorArguments(), "\x00")
	for _, s := range secrets.FindIn(arguments) {
		o.Say("warning: %s has its value in the arguments of a process that started "+
			"fetchgate, where the command can read it; export the variable instead",
			credential.Describe(s))
	}
	if o.NoIsolate && login.User != nil {
		o.Say("warning: with --no-isolate the command can read the parent proxy's login " +
			"from other processes")
	}
	if !o.Confine && login.IsIn(arguments) {
		o.Say("warning: the parent proxy's login is in the arguments of a process that started " +
			"fetchgate, where the command can read it; export FETCHGATE_UPSTREAM_PROXY instead")
	}
}
