package run

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// envFlags are what the --env flags add.
type envFlags struct {
	names    []string // from NAME and from NAME=VALUE
	prefixes []string // from PREFIX*
	values   Env      // from NAME=VALUE
}

// envName is wider than a shell's names, since npm and GitHub's runner use others.
var envName = regexp.MustCompile(`^[A-Za-z_][\w.:/@-]*$`)

// parseEnvFlags quotes no value and no malformed name, since either may be a credential.
func (o Options) parseEnvFlags() (envFlags, error) {
	flags := envFlags{values: Env{}}
	for i, text := range o.Env {
		name, value, hasValue := strings.Cut(text, "=")
		prefix, isPrefix := strings.CutSuffix(name, "*")
		switch {
		case isExpandedVariable(name):
			return envFlags{}, hint.New("--env: the name is the value of a variable",
				"write the name without $, as in --env DATABASE_URL")
		case !envName.MatchString(prefix) || isPrefix && hasValue:
			return envFlags{}, hint.Add(fmt.Errorf("--env number %d is not NAME, PREFIX_* or NAME=VALUE", i+1),
				"give one --env for each, as in --env DEBUG --env 'APP_*' --env MODE=test")
		case isPrefix:
			flags.prefixes = append(flags.prefixes, prefix)
			continue
		}
		if err := o.checkEnvName(name, hasValue); err != nil {
			return envFlags{}, fmt.Errorf("--env %s: %w", name, err)
		}
		flags.names = append(flags.names, name)
		if hasValue {
			flags.values[name] = value
		}
	}
	return flags, nil
}

// checkEnvName refuses a variable that the command never gets as it is.
func (o Options) checkEnvName(name string, hasValue bool) error {
	p := o.Proxy.Policy
	hasName := func(s policy.Secret) bool { return s.Name == name }
	isOwnSecret := slices.ContainsFunc(p.Secrets(o.Role), hasName)
	switch {
	case isProxySetting(name):
		return hint.New("run sets the command's proxy itself",
			"leave it out; --upstream-proxy names a parent proxy, and --host-port opens a local port")
	case slices.ContainsFunc(p.AllRoles(), func(role string) bool { return p.TokenEnv(role) == name }):
		return hint.New("it is a role's token, which the command never gets", "leave it out; --role needs no token")
	case isOwnSecret && hasValue:
		return hint.New("it is a secret, so the command gets its placeholder", "leave it out, and export the value")
	case !isOwnSecret && slices.ContainsFunc(p.AllSecrets(), hasName):
		return hint.New("it is another role's secret, which the command never gets",
			"leave it out, or add it to this role's secrets")
	}
	return nil
}

// match reports whether a flag names a variable.
func (f envFlags) match(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains(f.names, name) || slices.ContainsFunc(f.prefixes, hasPrefix)
}
