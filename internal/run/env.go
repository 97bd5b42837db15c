package run

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/policy"
)

// This file decides every variable that the command gets. Nothing else edits its environment.
// env_defaults.go lists those that it inherits unasked, and env_flag.go reads --env.
// agent.go has the step for an agent's own.

// An Env is an environment: the value of each variable, by its name.
type Env map[string]string

// parseEnv reads a list such as os.Environ returns.
func parseEnv(list []string) Env {
	env := Env{}
	for _, variable := range list {
		if name, value, found := strings.Cut(variable, "="); found {
			env[name] = value
		}
	}
	return env
}

// list returns the variables as NAME=value, sorted by name.
func (e Env) list() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// newEnv builds the command's environment from the inherited one, but for the proxy's
// address. That is known only once the sandbox has started, and [Env.addProxy] adds it.
// caDir gets the files that make it trust the run's CA.
func (o Options) newEnv(inherited Env, secrets Secrets, caDir *caFolder) (Env, withheldVariables, error) {
	flags, err := o.parseEnvFlags()
	if err != nil {
		return nil, withheldVariables{}, err
	}
	offered := maps.Clone(inherited)
	maps.Copy(offered, flags.values)
	isWanted := func(name string) bool { return flags.match(name) || isPassedByDefault(name) || secrets.isOwn(name) }

	// Cleaning comes first, so that no later step can copy a credential.
	cleaned := o.clean(offered, secrets, isWanted)
	wanted := maps.Clone(cleaned)
	maps.DeleteFunc(wanted, func(name, _ string) bool { return !isWanted(name) })
	// A variable that is not passed may still say which roots a client trusts.
	caDir.trust, err = trust.Install(o.Proxy.CA,
		trust.Options{Dir: caDir.path, Env: cleaned, Confined: o.Confine, Say: o.Say})
	if err != nil {
		return nil, withheldVariables{}, err
	}
	maps.Copy(wanted, caDir.trust.Vars)
	// Logins go last, since one may be the password of Java's trust store.
	env := maps.Clone(wanted)
	env.removeLogins(flags)
	withheld := findWithheld(cleaned, wanted, env)
	env.addPlaceholders(secrets)
	if err := o.addAgentVariables(env, flags); err != nil {
		return nil, withheldVariables{}, err
	}
	env.turnOffTelemetry(o.Proxy.Policy.Hosts(o.Role))
	if o.Confine {
		env.fitConfinement(len(o.Files.Scratch) > 0)
	}

	for _, name := range flags.names {
		if !offered.has(name) && !env.has(name) {
			o.Say("warning: --env %s: it is not set, so the command does not get it", name)
		}
	}
	return env, withheld, nil
}

func (e Env) has(name string) bool {
	_, isSet := e[name]
	return isSet
}

// clean returns the variables that the command may be given, with placeholders for the
// copies of its own secrets. It warns of those that are wanted but hold a credential.
func (o Options) clean(offered Env, secrets Secrets, isWanted func(name string) bool) Env {
	own := privateValues(secrets.own, "a secret in a form that cannot take a placeholder")
	foreign := slices.Concat(
		privateValues(secrets.others, "another role's secret"),
		roleTokens(o.Proxy.Policy, offered),
		parentLogin(o.Proxy.Upstream))
	all := slices.Concat(foreign, own)
	reserved := o.reservedNames(offered)

	env := Env{}
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		if reserved[name] || isProxySetting(name) {
			continue
		}
		if len(findCopies(name, all)) > 0 {
			continue // A warning would show the name.
		}
		// The search comes before the swap, which could cut a longer credential in two.
		copies := findCopies(name+"="+offered[name], foreign)
		value := secrets.withPlaceholders(offered[name])
		copies = append(copies, findCopies(name+"="+value, own)...)
		if len(copies) == 0 {
			env[name] = value
		} else if isWanted(name) {
			o.Say("warning: %s holds %s, so the command does not get it", name, copies[0].what)
		}
	}
	return env
}

// removeLogins leaves a variable whole only if a flag names it.
func (e Env) removeLogins(flags envFlags) {
	for name, value := range e {
		if flags.match(name) {
			continue
		}
		if rest, isSafe := withoutLogins(name, value); isSafe {
			e[name] = rest
		} else {
			delete(e, name)
		}
	}
}

// reservedNames returns the variables of every role's token and secrets. They go
// whatever they hold, since a value may be too short to search for.
func (o Options) reservedNames(inherited Env) map[string]bool {
	p := o.Proxy.Policy
	names := map[string]bool{}
	for _, role := range p.AllRoles() {
		names[p.TokenEnv(role)] = true
	}
	for _, s := range p.AllSecrets() {
		names[s.Name] = true
	}
	for _, s := range p.Secrets(o.Role) {
		if inherited[s.Name] == "" {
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
			e[s.Name] = credential.Placeholder(s.Secret)
		}
	}
}

// turnOffTelemetry keeps Claude Code from posting what api: anthropic would refuse,
// which would fail every job that has --fail-on-deny.
func (e Env) turnOffTelemetry(hosts []policy.Host) {
	const variable = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
	isAnthropic := func(host policy.Host) bool { return slices.Contains(host.APIs, "anthropic") }
	if !e.has(variable) && slices.ContainsFunc(hosts, isAnthropic) {
		e[variable] = "1"
	}
}

// fitConfinement sets what programs need only because their files are confined.
func (e Env) fitConfinement(hasScratch bool) {
	// A confined command could not make the folder itself.
	if !file.IsFolder(cmp.Or(e["TMPDIR"], defaultTempFolder)) {
		e["TMPDIR"] = defaultTempFolder
	}
	// A scratch folder is a file system of its own, at whose edge git would stop looking for the repository.
	if hasScratch {
		e["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
	}
}

// addLaunchers follows the plan of the files, which decides whether there are any.
func (e Env) addLaunchers(plan *mounts.Plan) {
	if plan != nil && plan.HasLaunchers() {
		e["PATH"] = trust.LauncherFolder + string(os.PathListSeparator) + e["PATH"]
	}
}

// The command's own addresses. A server that listens on all of them prints 0.0.0.0 or [::].
const (
	ownHosts     = "localhost,127.0.0.1,::1,0.0.0.0,::"
	ownJavaHosts = "localhost|127.*|[::1]|0.0.0.0|[::]"
)

const (
	javaOptions = "JAVA_TOOL_OPTIONS"
	// mavenOption makes Maven 3.9 read Java's proxy properties.
	mavenOption = "-Daether.connector.http.useSystemProperties=true"
)

// addProxy puts the proxy's address in the variables that real clients read. Only an
// isolated command has a loopback of its own, which it may then reach directly.
func (e Env) addProxy(port int, isolated bool) {
	var direct, javaDirect string
	if isolated {
		direct = ownHosts
		javaDirect = ownJavaHosts
	}
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	for name, value := range (Env{"https_proxy": url, "http_proxy": url, "all_proxy": url, "no_proxy": direct}) {
		e[name] = value
		e[strings.ToUpper(name)] = value
	}
	e["NODE_USE_ENV_PROXY"] = "1"

	// In Java the last value of a property wins.
	java := e[javaOptions]
	for _, scheme := range []string{"https", "http"} {
		java += fmt.Sprintf(" -D%[1]s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%[2]d", scheme, port)
	}
	e[javaOptions] = strings.TrimSpace(java + " -Dhttp.nonProxyHosts=" + javaDirect + " " + mavenOption)
}

// isNested reports whether this process has the variables of an isolated command.
// It is for messages only, since anyone can set them.
func isNested() bool {
	return strings.Contains(os.Getenv(javaOptions), ownJavaHosts+" "+mavenOption)
}
