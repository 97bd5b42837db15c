package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/agents"
	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/internal/run/sandbox"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// This file applies an agent's data file to a run. Its hosts and secrets are in the policy already.

// checkAgent finds what would keep the agent from starting, before the run creates anything.
func (o Options) checkAgent(secrets Secrets) error {
	a := o.Agent
	if a == nil {
		return nil
	}
	isKey := func(s heldSecret) bool { return s.value != "" && slices.Contains(a.Keys(), s.Name) }
	if !slices.ContainsFunc(secrets.own, isKey) {
		if i := slices.IndexFunc(secrets.others, isKey); i >= 0 {
			return hint.Addf(fmt.Errorf("%s: %s is another role's secret", a.Flag(), secrets.others[i].Name),
				"give --role, or move the secret at %s to the top level", secrets.others[i].Position)
		}
		return hint.Add(fmt.Errorf("%s has no key for its model", a.Flag()), a.MissingKey)
	}
	return cmp.Or(o.checkGateways(secrets), o.checkAgentProgram())
}

// baseURLs have, by a key's variable, the one with which clients send that key to a gateway.
var baseURLs = map[string]string{
	"ANTHROPIC_API_KEY":    "ANTHROPIC_BASE_URL",
	"ANTHROPIC_AUTH_TOKEN": "ANTHROPIC_BASE_URL",
	"OPENAI_API_KEY":       "OPENAI_BASE_URL",
	"GEMINI_API_KEY":       "GOOGLE_GEMINI_BASE_URL",
}

// checkGateways keeps a gateway's key, and the work with it, from a provider that the user did
// not name. It quotes no URL, since that may hold a login.
func (o Options) checkGateways(secrets Secrets) error {
	for _, s := range secrets.own {
		base := os.Getenv(baseURLs[s.Name])
		if base == "" || s.Position != o.Agent.Flag() {
			continue
		}
		if u, err := url.Parse(base); err != nil || !slices.Contains(s.Hosts, strings.ToLower(u.Hostname())) {
			err := fmt.Errorf("%s would send %s to %s, but %s names another host", s.Position, s.Name, s.Hosts[0], baseURLs[s.Name])
			return hint.Addf(err, "if the key is for %s, unset %s; or else give a policy that has the gateway's api "+
				"and this secret, and add --env %[2]s", s.Hosts[0], baseURLs[s.Name])
		}
	}
	return nil
}

func (o Options) checkAgentProgram() error {
	a, program := o.Agent, o.Sandbox.Argv[0]
	hasOwnPath := slices.ContainsFunc(o.Env, func(flag string) bool { return strings.HasPrefix(flag, "PATH=") })
	if _, err := exec.LookPath(program); hasOwnPath || !errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	err := fmt.Errorf("%s: there is no program %s on PATH", a.Flag(), safetext.ShellWord(program))
	if program == a.Command[0] {
		return hint.Addf(err, "install it, as with: %s", a.Install)
	}
	return hint.Addf(err, "to give the agent arguments, put its program first: -- %s %s ...",
		a.Command[0], safetext.ShellWord(program))
}

// agentFacts needs an environment that has its placeholders.
func (o Options) agentFacts(env Env) (agents.Facts, error) {
	facts := agents.Facts{Home: filepath.Clean(env["HOME"]), Placeholders: map[string]string{}}
	if !filepath.IsAbs(facts.Home) || facts.Home == "/" {
		return facts, hint.Add(fmt.Errorf("%s: HOME names no folder that can be the agent's home", o.Agent.Flag()),
			"set it, as with --env HOME=/home/agent; the folder need not exist")
	}
	for _, s := range o.Proxy.Policy.Secrets(o.Role) {
		facts.Placeholders[s.Name] = env[s.Name]
	}
	dir, err := os.Getwd()
	if err == nil {
		facts.Dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return facts, fmt.Errorf("the working folder: %w", err)
	}
	return facts, nil
}

// addAgentVariables leaves alone what --env has given the command.
func (o Options) addAgentVariables(env Env, flags envFlags) error {
	if o.Agent == nil {
		return nil
	}
	facts, err := o.agentFacts(env)
	if err != nil {
		return err
	}
	variables, err := facts.Fill(o.Agent.Variables)
	for name, value := range variables {
		switch {
		case flags.match(name) && env.has(name):
		case value == "":
			delete(env, name)
		default:
			env[name] = value
		}
	}
	return err
}

// agentHome returns what the agent's private home starts with.
func (o Options) agentHome(env Env) (home mounts.AgentHome, err error) {
	if o.Agent == nil {
		return home, nil
	}
	facts, err := o.agentFacts(env)
	if err != nil {
		return home, err
	}
	files, err := facts.Fill(o.Agent.Files)
	home.Name = o.Agent.Name
	home.Path = facts.Home
	home.ProjectFiles = o.Agent.ProjectFiles
	home.History = o.Agent.History
	for _, path := range slices.Sorted(maps.Keys(files)) {
		seed := mounts.Seed{Path: filepath.Join(facts.Home, path), Mode: 0o600, Content: []byte(files[path])}
		if strings.HasSuffix(path, "/") {
			seed.Mode = os.ModeDir | 0o700
		}
		home.Settings = append(home.Settings, seed)
	}
	return home, err
}

// withUnsetByAgent restores the variables that the data file unsets, since they may say where
// the user's programs are.
func (o Options) withUnsetByAgent(env Env) Env {
	if o.Agent == nil {
		return env
	}
	all := Env{}
	for name := range o.Agent.Variables {
		all[name] = os.Getenv(name)
	}
	maps.Copy(all, env)
	return all
}

// afterCleaningHistory returns the command line that the sandbox is to run. The user's own
// history is never cleaned.
func (o Options) afterCleaningHistory(plan *mounts.Plan) []string {
	if o.Agent == nil || o.Agent.CleanHistory == "" || plan.History == "" {
		return o.Sandbox.Argv
	}
	script := fmt.Sprintf(`/bin/sh -ec "$1" </dev/null || { printf '%%s\n' "$2" >&2; exit %d; }; shift 2; exec "$@"`,
		sandbox.OwnFailure)
	failure := hint.Addf(errors.New("fetchgate: cannot take the settings out of the agent's history"),
		"see that %s is on PATH, or else remove %s", o.Agent.Command[0], safetext.ShellWord(plan.History))
	start := []string{"/bin/sh", "-c", script, "fetchgate", o.Agent.CleanHistory, safetext.Error(failure)}
	return append(start, o.Sandbox.Argv...)
}
