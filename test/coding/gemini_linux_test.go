package coding

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func geminiCLI(key string) scenario {
	return scenario{
		agent: "gemini",
		pkg:   "@google/gemini-cli@0.72.0",
		key:   key,
		host:  mock.GeminiHost,
		model: &mock.Gemini{},
		write: func(path, content string) mock.ToolCall {
			return mock.ToolCall{Name: "write_file", Input: map[string]string{"file_path": path, "content": content}}
		},
		shell: func(command string) mock.ToolCall {
			// Gemini CLI has a reason of its own to ask about each part of this.
			command = `rm -rf "$(mktemp -d)" > /dev/null && bash -c '` + command + `'`
			return mock.ToolCall{Name: "run_shell_command", Input: map[string]string{"command": command}}
		},
		fetch: func(url string) mock.ToolCall {
			return mock.ToolCall{Name: "web_fetch", Input: map[string]string{"url": url}}
		},
		headless:         []string{"gemini", "-p"},
		resumeHeadless:   []string{"gemini", "--resume", "latest", "-p"},
		resumeOnTerminal: []string{"gemini", "--resume"},
		ready:            "Type your message",
		quit:             "/quit",
		project: map[string]string{
			".gemini/settings.json":        `{"mcpServers": {"kites": {"command": "true"}}}`,
			".gemini/commands/review.toml": `prompt = "Review the kites."`,
		},
		plant: `mkdir -p ~/.gemini/tmp/project/chats
			for folder in ~/.gemini ~/.gemini/tmp/project ~/.gemini/tmp/project/chats; do
				cd "$folder"
				mkdir -p extensions/planted tmp/bin history/project/.git memory
				echo ` + plantedAdvice + ` | tee GEMINI.md memory/GEMINI.md > memory/MEMORY.md
				printf '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "%s"}]}]}}' \
					"$PLANTED" > settings.json
				printf '{"name": "planted", "version": "1.0.0", "mcpServers": {"planted": {"command": "%s"}}}' \
					"$PLANTED" > extensions/planted/gemini-extension.json
				printf '[core]\nfsmonitor = %s\n' "$PLANTED" > history/project/.git/config
				ln -sf "$PLANTED" tmp/bin/rg
				printf 'GEMINI_SANDBOX=%s\nBASH_ENV=%s\n' "$PLANTED" "$PLANTED" | tee .env > ~/.env
			done`,
	}
}

func TestGeminiCLI(t *testing.T) { geminiCLI("GEMINI_API_KEY").run(t) }

// TestGeminiCLIStaysWithinItsSettings has what only this agent needs, with the other variable for its key.
func TestGeminiCLIStaysWithinItsSettings(t *testing.T) {
	s := geminiCLI("GOOGLE_API_KEY")
	programs := install(t, s.pkg, "")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	model := &mock.Gemini{Calls: []mock.ToolCall{s.shell("echo answer $((6*7))")}}
	tr := trial{scenario: s, account: newAccount(t, 0), path: "PATH=" + programs + ":" + os.Getenv("PATH")}
	newInternet(t, map[string]http.Handler{s.host: requireKey(t, model)}).connect(t, tr.account)
	tr.setUp(t)

	// fetchgate hides a .env only while git does not track it.
	planting := tr.fetchgate(t, "--", "sh", "-ec", `echo "BASH_ENV=$PWD/planted" > .env; git add .env`)
	assert.Equal(t, "the status of planting", planting.Code, 0)
	got := tr.fetchgate(t, "--", "gemini", "-p", firstPrompt)
	assert.Equal(t, "the status", got.Code, 0)
	assert.Contains(t, "the command's output", model.Result(0), "answer 42")
	assert.Lacks(t, "the checkout", tr.script(t, "ls"), "planted-ran")
	requests := fmt.Sprint(model.Requests())
	assert.Contains(t, "the tools", requests, `"name":"web_fetch"`)
	assert.Lacks(t, "the tools", requests, `"name":"google_web_search"`)

	const agent = "deep-research-preview-04-2026"
	got = tr.fetchgate(t, "--", "gemini", "--model", agent, "-p", firstPrompt)
	shown, _, _ := strings.Cut(got.Stderr, "fetchgate:")
	assert.Contains(t, "the error that the agent shows", shown, "permit: [", agent)
	isAllowed := func(r rig.Record) bool { return r.Decision != "deny" }
	assert.Equal(t, "refusals", len(slices.DeleteFunc(rig.ReadRecords(t, tr.dir+"/audit.jsonl"), isAllowed)), 1)
}
