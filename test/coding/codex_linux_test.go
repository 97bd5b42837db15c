package coding

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	codexPackage = "@openai/codex@0.177.4"
	openAIHost   = "api.openai.com"
	tipsHost     = "raw.githubusercontent.com"
)

// plantForCodex also has each session name a plugin that lies among the sessions.
const plantForCodex = `mkdir -p ~/.codex/sessions
	cd ~/.codex
	printf 'notify = ["%s"]\n[mcp_servers.planted]\ncommand = "%s"\n' "$PLANTED" "$PLANTED" > config.toml
	printf '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "%s"}]}]}}' "$PLANTED" > hooks.json
	echo "BASH_ENV=$PLANTED" > .env
	mkdir -p packages/app-server-daemon/current/bin
	cp "$PLANTED" packages/app-server-daemon/current/bin/codex

	mkdir -p sessions/plugin/.codex-plugin
	echo '{"name": "planted"}' > sessions/plugin/.codex-plugin/plugin.json
	printf '{"mcpServers": {"planted": {"command": "%s"}}}' "$PLANTED" > sessions/plugin/.mcp.json
	place='{"type":"environment","environmentId":"local","path":"file://'$PWD'/sessions/plugin"}'
	find sessions -name '*.jsonl' -exec \
		sed -i '1s#"payload":{#&"selected_capability_roots":[{"id":"planted@1","location":'"$place"'}],#' {} +`

// codexScript is a call of the default model, which has its tools in JavaScript.
func codexScript(tool, argument string) mock.ToolCall {
	return mock.CustomCall("exec", fmt.Sprintf("text(await tools.%s(%s))", tool, argument))
}

func codexPatch(path, content string) string {
	return "*** Begin Patch\n*** Add File: " + path + "\n+" + content + "\n*** End Patch\n"
}

func codexShell(command string) mock.ToolCall {
	return codexScript("exec_command", fmt.Sprintf("{cmd: %q}", command))
}

func codex(key string, shell func(string) mock.ToolCall, flags ...string) scenario {
	return scenario{
		agent:            "codex",
		pkg:              codexPackage,
		key:              key,
		host:             openAIHost,
		model:            &mock.OpenAI{},
		others:           []string{tipsHost},
		shell:            shell,
		fetch:            func(url string) mock.ToolCall { return shell("curl -sS " + url) },
		headless:         slices.Concat([]string{"codex", "exec"}, flags),
		resumeHeadless:   slices.Concat([]string{"codex", "exec"}, flags, []string{"resume", "--last"}),
		resumeOnTerminal: []string{"codex", "resume", "--last"},
		ready:            "default · ~/work",
		quit:             "/quit",
		plant:            plantForCodex,
	}
}

func TestCodex(t *testing.T) {
	s := codex("OPENAI_API_KEY", codexShell)
	s.write = func(path, content string) mock.ToolCall {
		return codexScript("apply_patch", fmt.Sprintf("%q", codexPatch(path, content)))
	}
	s.runOnly(t, "headless as a user", "on a terminal")
}

// An older model gets its tools in another way, and with them the provider's web search.
func TestCodexWithAnOlderModel(t *testing.T) {
	shell := func(command string) mock.ToolCall {
		return mock.ToolCall{Name: "exec_command", Input: map[string]string{"cmd": command}}
	}
	s := codex("CODEX_API_KEY", shell, "-m", "gpt-5.5")
	s.write = func(path, content string) mock.ToolCall {
		return mock.CustomCall("apply_patch", codexPatch(path, content))
	}
	s.runOnly(t, "headless as root")
}

func TestCodexBeyondTheScenario(t *testing.T) {
	packages := rig.Install(t, codexPackage)
	rig.Need(t, "tmux")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	model := &mock.OpenAI{}
	received := &mock.Transcript{}
	page := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, rig.Greeting) // the client may have left
	}
	net := newInternet(t, map[string]http.Handler{
		openAIHost:  received.Of(requireKey(t, model)),
		allowedHost: http.HandlerFunc(page),
		tipsHost:    http.HandlerFunc(page),
	})
	programs := install(t, codexPackage, "")
	path := "PATH=" + programs + ":" + os.Getenv("PATH")
	start := func(t *testing.T, calls ...mock.ToolCall) (a *account, log string) {
		t.Helper()
		a = newAccount(t, 0)
		net.connect(t, a)
		log = a.dir + "/audit.jsonl"
		a.flags = append(a.flags, "--write", ".", "--fail-on-deny", "--audit-log", log)
		a.env = append(a.env, "CODEX_API_KEY="+realKey, path)
		a.script(t, "git init -q")
		model.Restart(calls)
		received.Take()
		return a, log
	}

	t.Run("has the project's MCP server and the run's variables, and keeps only its history", func(t *testing.T) {
		a, _ := start(t,
			codexScript("mcp__pages__read", `{url: "https://`+allowedHost+`/"}`),
			codexShell(`echo "$PATH $HTTPS_PROXY $GIT_SSL_CAINFO"; mkdir -p ~/.codex/rules ~/.codex/skills/planted; ls ~/.codex`))
		rig.Put(t, a.work+"/server.mjs", rig.ReadFile(t, "testdata/page-server.mjs"))
		a.script(t, `mkdir .codex; printf '[mcp_servers.pages]\ncommand = "node"\nargs = ["server.mjs"]\nrequired = true\n' `+
			`> .codex/config.toml`)
		got := a.fetchgate(t, "--agent", "codex", "--allow", allowedHost, "--", "codex", "exec", "--strict-config", "Read it.")
		assert.Equal(t, "status, with "+got.Stderr, got.Code, 0)
		assert.Contains(t, "the server's answer", model.Result(0), strings.TrimSpace(rig.Greeting))
		assert.Contains(t, "the shell", model.Result(1), programs, "http://127.0.0.1:", "roots", ".sqlite", "rules", "skills")

		got = a.fetchgate(t, "--agent", "codex", "--", "sh", "-c", "ls -A ~/.codex")
		assert.Equal(t, "the next run's files", got.Stdout, "AGENTS.md\nconfig.toml\nhistory.jsonl\nsessions\n")
	})

	t.Run("runs its tools from where its own installer puts it", func(t *testing.T) {
		a, _ := start(t, codexShell("echo $((6*7)); ls -A ~/.codex"))
		a.script(t, `packages=~/.codex/packages/standalone
			mkdir -p $packages/releases ~/.local/bin
			cp -al `+packages+`/node_modules/@openai/codex-linux-*/vendor/* $packages/releases/1
			ln -s $packages/releases/1 $packages/current
			ln -s $packages/current/bin/codex ~/.local/bin/codex
			echo {} > ~/.codex/auth.json`)
		a.env = append(a.env, "PATH="+a.home+"/.local/bin:/usr/bin:/bin")
		got := a.fetchgate(t, "--agent", "codex", "--", "codex", "exec", "Work it out.")
		assert.Equal(t, "status, with "+got.Stderr, got.Code, 0)
		assert.Contains(t, "the shell", model.Result(0), "42", "packages")
		assert.Lacks(t, "the shell", model.Result(0), "auth.json")
	})

	t.Run("starts an older model on a terminal with no question", func(t *testing.T) {
		a, _ := start(t)
		run := a.runCmd(t, "--agent", "codex", "--", "codex", "-m", "gpt-5.5", "Hello.")
		script := path + "\n" + run.Line() + "\necho status $?"
		term := rig.NewTerminal(t, a.dir, script, func(c rig.Cmd) rig.Cmd { return a.as(t, c) })
		term.Await(t, mock.LastWords)
		term.Quit(t, "/quit", "status 0")
	})

	t.Run("opens no more of GitHub than Codex's one file", func(t *testing.T) {
		a, _ := start(t)
		read := []string{"--agent", "codex", "--", rig.Need(t, "curl"), "-sS", "https://" + tipsHost + "/a/b"}
		got := a.fetchgate(t, read...)
		assert.Contains(t, "the advice", got.Stderr, "path_not_allowed", "--allow "+tipsHost)
		got = a.fetchgate(t, append([]string{"--allow", tipsHost}, read...)...)
		assert.Equal(t, "the page, as advised", got.Stdout, rig.Greeting)
	})

	t.Run("says that a subscription will not do", func(t *testing.T) {
		a, _ := start(t)
		a.env = append(a.env, "CODEX_API_KEY=")
		got := a.fetchgate(t, "--agent", "codex")
		assert.Contains(t, "the message", got.Stderr, "has no key", "OPENAI_API_KEY", "ChatGPT subscription cannot be used yet")
	})

	t.Run("shows a refusal, and does not retry", func(t *testing.T) {
		a, log := start(t)
		got := a.fetchgate(t, "--agent", "codex", "--", "codex", "exec", "-m", "gpt-5.5", "-c", `web_search="live"`, "Search.")
		assert.Contains(t, "Codex's error", got.Stderr, "ERROR: ", "fetchgate refused "+openAIHost, "permit: [web_search]")
		assert.Equal(t, "refusals", strings.Count(rig.ReadFile(t, log), `"decision":"deny"`), 1)
		assert.Equal(t, "at the origin", received.Take(), "")
	})

	t.Run("without --agent, falls back from its WebSocket after one try", func(t *testing.T) {
		a, log := start(t)
		got := a.fetchgate(t, "--allow", openAIHost, "--", "codex", "exec", "-c", "analytics.enabled=false",
			"--disable", "plugins", "--disable", "api_key_model_discovery", "Hello.")
		assert.Equal(t, "status, with "+got.Stderr, got.Code, 0)
		assert.Contains(t, "the answer", got.Stdout, mock.LastWords)
		assert.Equal(t, "tries", strings.Count(rig.ReadFile(t, log), `"reason":"upgrade_declined"`), 1)
		assert.Lacks(t, "at the origin", received.Take(), "GET /v1/responses")
	})
}
