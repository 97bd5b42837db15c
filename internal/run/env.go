package run

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/policy"
)

// An Env is an environment: the value of each variable, by its name.
type Env map[string]string

// ParseEnv reads a list such as os.Environ returns.
func ParseEnv(list []string) Env {
	env := Env{}
	for _, variable := range list {
		if name, value, found := strings.Cut(variable, "="); found {
			env[name] = value
		}
	}
	return env
}

// List returns the variables as NAME=value, sorted by name.
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// An EnvSpec is all that decides a command's environment.
type EnvSpec struct {
	Inherited Env
	Policy    *policy.Policy
	Role      string
	Secrets   Secrets
	Parent    ParentLogin
	// Trust returns the variables that make clients trust the run's CA, given the
	// environment so far. It is nil if no host is inspected.
	Trust func(Env) (Env, error)
	// Warn is told of each variable that is left out for what it holds.
	Warn func(message string)
}

// NewEnv builds a command's environment.
func NewEnv(spec EnvSpec) (Env, error) {
	// Cleaning comes first, so that no later step can copy a credential.
	env := spec.cleanInherited()
	env.addPlaceholders(spec.Secrets)
	env.turnOffTelemetry(spec.Policy.Hosts(spec.Role))
	if spec.Trust == nil {
		return env, nil
	}
	trust, err := spec.Trust(env)
	if err != nil {
		return nil, err
	}
	maps.Copy(env, trust)
	return env, nil
}

// cleanInherited returns the inherited variables that the command may have, with
// placeholders for the copies of its own secrets.
func (spec EnvSpec) cleanInherited() Env {
	credentials := slices.Concat(spec.Secrets.foreign(), spec.tokens(), spec.Parent.credentials())
	ownValues := spec.Secrets.ownValues()
	all := slices.Concat(credentials, ownValues)
	withheld := spec.withheldNames()

	env := Env{}
	for _, name := range slices.Sorted(maps.Keys(spec.Inherited)) {
		if withheld[name] || isProxySetting(name) {
			continue
		}
		if _, found := findCopy(name, all); found {
			continue // A warning would show the name.
		}
		// The search comes before the swap, which could cut a longer credential in two.
		held, found := findCopy(name+"="+spec.Inherited[name], credentials)
		value := spec.Secrets.withPlaceholders(spec.Inherited[name])
		if !found {
			held, found = findCopy(name+"="+value, ownValues)
		}
		if found {
			spec.Warn(fmt.Sprintf("%s holds %s, so the command does not get it", name, held.what))
			continue
		}
		env[name] = value
	}
	return env
}

// withheldNames returns the variables of every role's token and secrets. They go
// whatever they hold, since a value may be too short to search for.
func (spec EnvSpec) withheldNames() map[string]bool {
	names := map[string]bool{}
	for _, role := range append(spec.Policy.Roles(), "") {
		names[spec.Policy.TokenEnv(role)] = true
		for _, s := range spec.Policy.Secrets(role) {
			names[s.Name] = true
		}
	}
	for _, s := range spec.Policy.Secrets(spec.Role) {
		if spec.Inherited[s.Name] == "" {
			delete(names, s.Name) // A program may tell an empty variable from an unset one.
		}
	}
	return names
}

// proxyVariable matches what could point a client at another proxy, or at none.
var proxyVariable = regexp.MustCompile(
	`(?i)^((\w+_)?(https?|ftp|all|no|socks|grpc)_proxy|npm_config_(no)?proxy|(pip|yarn)_proxy|node_use_env_proxy)$`)

func isProxySetting(name string) bool {
	return proxyVariable.MatchString(name) || strings.HasPrefix(name, "FETCHGATE_UPSTREAM_")
}

func (e Env) addPlaceholders(secrets Secrets) {
	for _, s := range secrets.own {
		// A file may get its value later. An empty variable stays so, since a client that
		// takes either a key or a token must not pick the one that is missing.
		if s.value != "" || s.File != "" {
			e[s.Name] = credential.Placeholder(s.Name)
		}
	}
}

// turnOffTelemetry keeps Claude Code from posting what api: anthropic would refuse,
// which would fail every job that has --fail-on-deny.
func (e Env) turnOffTelemetry(hosts []policy.Host) {
	const variable = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
	isAnthropic := func(host policy.Host) bool { return slices.Contains(host.APIs, "anthropic") }
	if _, isSet := e[variable]; !isSet && slices.ContainsFunc(hosts, isAnthropic) {
		e[variable] = "1"
	}
}
