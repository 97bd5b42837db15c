package coding

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// These tests need no real agent, since a shell is given the same as one.

// newKeyHolder returns an account with a key for Claude Code and opencode, and neither program.
func newKeyHolder(t *testing.T) *account {
	t.Helper()
	a := newAccount(t, os.Geteuid())
	a.env = append(a.env, "ANTHROPIC_API_KEY="+realKey, "PATH="+a.dir+"/bin")
	assert.Must(t, os.Mkdir(a.dir+"/bin", 0o755))
	for _, program := range []string{"cat", "chmod", "find", "ln", "ls", "rm", "mv"} {
		assert.Must(t, os.Symlink(rig.Need(t, program), a.dir+"/bin/"+program))
	}
	return a
}

// runAsAgent returns a run of a script in the agent's place.
func (a *account) runAsAgent(t *testing.T, agent, script string, flags ...string) rig.Cmd {
	t.Helper()
	return a.as(t, a.runCmd(t, append(flags, "--agent", agent, "--", "/bin/sh", "-ec", script)...))
}

// asAgent returns the output of such a script, which must succeed.
func (a *account) asAgent(t *testing.T, agent, script string, flags ...string) string {
	t.Helper()
	got := rig.Run(t, a.runAsAgent(t, agent, script, flags...))
	assert.Equal(t, "the status", got.Code, 0)
	return got.Stdout
}

func TestRunSaysWhyTheAgentCannotStart(t *testing.T) {
	t.Parallel()
	roles := rig.WriteFile(t, "policy.yml", "version: 1\nallow: [api.anthropic.com]\n"+
		"roles:\n  coder:\n    secrets: {ANTHROPIC_API_KEY: api.anthropic.com}\n")
	for name, c := range map[string]struct{ env, flags, want string }{
		"no key":         {"ANTHROPIC_API_KEY=", "claude", `run "claude setup-token", and export CLAUDE_CODE_OAUTH_TOKEN`},
		"only a login":   {"ANTHROPIC_API_KEY= CLAUDE_CODE_OAUTH_TOKEN=" + realKey, "opencode", "a subscription's login cannot be used yet"},
		"another role's": {"", "claude --policy " + roles, "ANTHROPIC_API_KEY is another role's secret"},
		"a gateway's":    {"ANTHROPIC_BASE_URL=https://gateway.test", "claude", "but ANTHROPIC_BASE_URL names another host"},
		"no program":     {"", "claude", "npm install -g @anthropic-ai/claude-code"},
		"only arguments": {"", "claude -- --resume 7", "put its program first: -- claude --resume ..."},
		"unknown":        {"", "../claude", "the agents are claude, "},
		"two":            {"", "claude --agent opencode", "only once"},
		"not confined":   {"", "claude --confine=false", "needs a private home"},
		"not isolated":   {"", "claude --no-isolate", "needs a private home"},
		"api undone":     {"", "claude --allow-write api.anthropic.com", "would undo the api of --agent claude"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newKeyHolder(t)
			a.env = append(a.env, strings.Fields(c.env)...)
			got := a.fetchgate(t, strings.Fields("--audit-log log --agent "+c.flags)...)
			assert.Equal(t, "the status", got.Code, 125)
			assert.Contains(t, "the message", got.Stderr, c.want)
			assert.Equal(t, "messages", strings.Count(got.Stderr, "fetchgate: "), 1)
			assert.Equal(t, "what is in the home", a.script(t, "cd; find ."), ".\n./work\n")
		})
	}
}

func TestNoPolicyNamesTheFlagWhereThereIsOne(t *testing.T) {
	t.Parallel()
	assert.Contains(t, "run's advice", rig.Fetchgate(t, "run", "claude").Stderr, "give --agent NAME, --policy")
	assert.Contains(t, "serve's advice", rig.Fetchgate(t, "serve").Stderr, "give --policy")
}

func TestAgentGetsOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	a.env = append(a.env, "OPENAI_API_KEY=another-providers", "CLAUDE_CODE_OAUTH_TOKEN=a-subscription", "GH_TOKEN=a-forges-token")
	const script = `echo "$ANTHROPIC_API_KEY,$CLAUDE_CODE_OAUTH_TOKEN,$OPENAI_API_KEY,$GH_TOKEN"`
	keys := func(agent string, flags ...string) string {
		return strings.ReplaceAll(a.asAgent(t, agent, script, flags...), "fetchgate-placeholder-", "*")
	}

	assert.Equal(t, "Claude Code's", keys("claude", "--allow", "api.github.com", "--secret", "GH_TOKEN@api.github.com"),
		"*ANTHROPIC_API_KEY,*CLAUDE_CODE_OAUTH_TOKEN,,*GH_TOKEN\n")
	assert.Equal(t, "opencode's", keys("opencode"), "*ANTHROPIC_API_KEY,,*OPENAI_API_KEY,\n")

	a.env = append(a.env, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=")
	policy := rig.WriteFile(t, "policy.yml", "version: 1\nroles:\n  coder:\n    secrets:\n"+
		"      ANTHROPIC_API_KEY: {hosts: api.anthropic.com, file: "+rig.WriteFile(t, "key", realKey)+"}\n")
	assert.Equal(t, "with a role's file", keys("claude", "--policy", policy, "--role", "coder"), "*ANTHROPIC_API_KEY,,,\n")
}

func TestBaseURLMayNameTheKeysHost(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	a.env = append(a.env, "ANTHROPIC_BASE_URL=https://api.anthropic.com/", "OPENAI_BASE_URL=https://has-no-key.test")
	a.asAgent(t, "opencode", ":")

	a.env = append(a.env, "ANTHROPIC_BASE_URL=https://gateway.test")
	policy := rig.WriteFile(t, "policy.yml",
		"version: 1\nallow: [{host: gateway.test, api: anthropic}]\nsecrets: {ANTHROPIC_API_KEY: gateway.test}\n")
	got := a.asAgent(t, "claude", `echo "$ANTHROPIC_BASE_URL"`, "--policy", policy, "--env", "ANTHROPIC_BASE_URL")
	assert.Equal(t, "as advised", got, "https://gateway.test\n")
}

func TestOnlyEnvOverrulesTheAgentsVariables(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	a.env = append(a.env, "XDG_CONFIG_HOME="+a.work, "OPENCODE_DB=/mine.db", "OPENCODE_DISABLE_AUTOUPDATE=0")
	got := a.asAgent(t, "opencode",
		`echo "${XDG_CONFIG_HOME-unset} ${OPENCODE_DB##*/} $OPENCODE_DISABLE_AUTOUPDATE $OPENCODE_DISABLE_MODELS_FETCH"`,
		"--env", "OPENCODE_DISABLE_AUTO*", "--env", "OPENCODE_DISABLE_MODELS_FETCH=no")
	assert.Equal(t, "the variables", got, "unset opencode.db 0 no\n")
}

func TestOddWorkingFolderStaysText(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	odd := a.work + "/a\"b'c\\d\n{{home}} é"
	assert.Must(t, os.Mkdir(odd, 0o700))
	a.work = odd
	var settings struct{ Projects map[string]struct{} }
	assert.Must(t, json.Unmarshal([]byte(a.asAgent(t, "claude", "cat ~/.claude/.claude.json")), &settings))
	_, isTrusted := settings.Projects[odd]
	assert.Equal(t, "the folder is the one project", isTrusted && len(settings.Projects) == 1, true)
}

func TestCheckKnowsTheAgent(t *testing.T) {
	t.Parallel()
	check := func(args string, env ...string) rig.Result {
		return rig.Run(t, rig.Cmd{Path: rig.Binary(t, "fetchgate"), Args: strings.Fields("check --no-resolve " + args), Env: env})
	}
	got := check("--agent claude", "ANTHROPIC_API_KEY="+realKey)
	assert.Equal(t, "the status", got.Code, 0)
	assert.Lacks(t, "the advice", got.Stdout, "serve needs")
	assert.Contains(t, "what it adds", got.Stdout,
		"with no role: api.anthropic.com (api: anthropic)\n", "CLAUDE_CODE_OAUTH_TOKEN", ".claude/projects/")

	got = check("--agent claude https://api.anthropic.com/v1/models https://api.anthropic.com/v1/files")
	assert.Contains(t, "the verdicts", got.Stdout, "allow  https://api.anthropic.com/v1/models\n  rule:     --agent claude\n",
		"deny operation_not_allowed  https://api.anthropic.com/v1/files")

	got = check("--agent opencode", "OPENAI_API_KEY="+realKey)
	assert.Contains(t, "the hosts with one key", got.Stdout, "with no role: api.openai.com (api: openai)\n")
	assert.Contains(t, "the hosts with none", check("--agent opencode").Stdout, "(api: anthropic), api.openai.com")

	assert.Contains(t, "completion", rig.Fetchgate(t, "__complete", "run", "--agent", "").Stdout, "claude\n", "opencode\n")
}

func TestPolicyPermitsMoreForTheAgent(t *testing.T) {
	t.Parallel()
	curl := rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	received := &mock.Transcript{}
	a := newKeyHolder(t)
	model := received.Of(requireKey(t, &mock.Anthropic{}))
	newInternet(t, map[string]http.Handler{"api.anthropic.com": model}).connect(t, a)
	call := curl + ` -sH "x-api-key: $ANTHROPIC_API_KEY" --json '{"novelty": 1}' https://api.anthropic.com/v1/messages`
	const entry = "- {host: api.anthropic.com, api: anthropic, permit: [novelty]}"

	assert.Contains(t, "the refusal", a.asAgent(t, "claude", call, "--audit-log", a.dir+"/log"), entry)
	assert.Contains(t, "the log", rig.ReadFile(t, a.dir+"/log"), `"rule":"--agent claude"`)
	assert.Equal(t, "what the model got", received.Take(), "")

	policy := rig.WriteFile(t, "policy.yml", "version: 1\nallow:\n"+entry+"\n")
	a.asAgent(t, "claude", call, "--policy", policy)
	assert.Contains(t, "what the model got with the permit", received.Take(), "novelty")
}
