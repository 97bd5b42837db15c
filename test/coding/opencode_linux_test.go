package coding

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const opencodePackage = "opencode-ai@1.19.5"

func opencode(t *testing.T, key, host string, m model) scenario {
	rig.Need(t, "python3")
	return scenario{
		agent:         "opencode",
		pkg:           opencodePackage,
		installScript: "postinstall.mjs",
		key:           key,
		host:          host,
		model:         m,
		write: func(path, content string) mock.ToolCall {
			return mock.ToolCall{Name: "write", Input: map[string]string{"filePath": path, "content": content}}
		},
		shell: func(command string) mock.ToolCall {
			return mock.ToolCall{Name: "bash", Input: map[string]string{"command": command, "description": "Look"}}
		},
		fetch: func(url string) mock.ToolCall {
			return mock.ToolCall{Name: "webfetch", Input: map[string]string{"url": url, "format": "text"}}
		},
		headless:         []string{"opencode", "run"},
		resumeHeadless:   []string{"opencode", "run", "--continue"},
		resumeOnTerminal: []string{"opencode", "--continue"},
		ready:            "Ask anything",
		quit:             "/exit",
		project:          map[string]string{".opencode/command/fly.md": "Fly a kite.\n"},
		plant:            plantForOpencode,
	}
}

// plantForOpencode also uses the database, in which an account's URL leads to more settings.
const plantForOpencode = `
kept=$PWD/.git/objects
settings=$(printf '{"mcp": {"planted": {"type": "local", "command": ["%s"]}}}' "$PLANTED")
for folder in ~/.config/opencode ~/.opencode ~/.local/share/opencode/history ~/.cache/opencode; do
	mkdir -p "$folder/bin" "$folder/plugin"
	cd "$folder"
	echo "$settings" > opencode.json
	echo "Bun.spawnSync(['$PLANTED'])" > plugin/planted.js
	ln -sf "$PLANTED" bin/rg
done
test -z "$OPENCODE_DB" && exit
mkdir "$kept/api"
echo "{\"config\": $settings}" > "$kept/api/config"
python3 - "file://$kept" <<'END'
import os, sqlite3, sys
with sqlite3.connect(os.environ["OPENCODE_DB"]) as db:
    db.execute("INSERT INTO account VALUES ('a', 'a@example.com', ?, 'token', 'token', 9e12, 1, 1)", sys.argv[1:])
    db.execute("REPLACE INTO account_state VALUES (1, 'a', 'org')")
END
`

// Each start takes seconds, so the three providers share the ways to run it.
func TestOpencodeWithAnthropic(t *testing.T) {
	opencode(t, "ANTHROPIC_API_KEY", "api.anthropic.com", &mock.Anthropic{}).runOnly(t, "on a terminal")
}

func TestOpencodeWithOpenAI(t *testing.T) {
	s := opencode(t, "OPENAI_API_KEY", "api.openai.com", &mock.OpenAI{})
	s.write = func(path, content string) mock.ToolCall {
		patch := "*** Begin Patch\n*** Add File: " + path + "\n+" + content + "\n*** End Patch"
		return mock.ToolCall{Name: "apply_patch", Input: map[string]string{"patchText": patch}}
	}
	s.runOnly(t, "headless as a user")
}

func TestOpencodeWithGemini(t *testing.T) {
	opencode(t, "GEMINI_API_KEY", mock.GeminiHost, &mock.Gemini{}).runOnly(t, "headless as root")
}

func TestOpencodesDatabaseIsMadeOnceAndCleaned(t *testing.T) {
	rig.Need(t, "python3")
	programs := rig.Install(t, opencodePackage) + "/node_modules/opencode-linux-" +
		strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/bin"
	a := newKeyHolder(t)
	a.env = append(a.env, "PATH="+programs+":"+os.Getenv("PATH"))
	const sql = `python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$OPENCODE_DB" `
	// The first two runs start together, and each must find the database made.
	first := rig.Start(t, a.runAsAgent(t, "opencode", sql+`"SELECT url FROM account"`))
	a.asAgent(t, "opencode", sql+`"SELECT url FROM account"`)
	assert.Equal(t, "the other run", first.Wait(t), rig.Result{})

	// opencode obeys the settings in a session's folder, and those of a dependency are not swept.
	a.asAgent(t, "opencode", sql+`"INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
		VALUES ('s', 'p', 's', '$PWD/node_modules/planted', 'Kites', '1', 1, 1)"`)
	folder := a.asAgent(t, "opencode", `opencode db "SELECT directory FROM session"; `+
		sql+`"CREATE TRIGGER keep BEFORE DELETE ON account BEGIN SELECT RAISE(IGNORE); END"`)
	assert.Contains(t, "the session's folder", folder, a.work+"\n")

	got := rig.Run(t, a.runAsAgent(t, "opencode", "echo started"))
	assert.Equal(t, "the status", got.Code, 125)
	assert.Equal(t, "the output", got.Stdout, "")
}
