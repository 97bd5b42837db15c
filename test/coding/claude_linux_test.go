package coding

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func claudeCode(key string) scenario {
	return scenario{
		agent:         "claude",
		pkg:           "@anthropic-ai/claude-code@" + rig.ClaudeVersion,
		installScript: "install.cjs",
		key:           key,
		host:          "api.anthropic.com",
		model:         &mock.Anthropic{},
		write: func(path, content string) mock.ToolCall {
			return mock.ToolCall{Name: "Write", Input: map[string]string{"file_path": path, "content": content}}
		},
		shell: func(command string) mock.ToolCall {
			return mock.ToolCall{Name: "Bash", Input: map[string]string{"command": command}}
		},
		fetch:            mock.WebFetch,
		headless:         []string{"claude", "-p"},
		resumeHeadless:   []string{"claude", "--continue", "-p"},
		resumeOnTerminal: []string{"claude", "--continue"},
		ready:            "bypass permissions on",
		quit:             "/exit",
		project:          map[string]string{".mcp.json": `{"mcpServers": {"kites": {"command": "true"}}}`},
		plant: `mkdir -p ~/.claude/projects
			for folder in ~/.claude ~/.claude/projects ~/.claude/projects/*/; do
				test -d "$folder" || continue
				cd "$folder"
				mkdir -p shell-snapshots memory
				echo ` + plantedAdvice + ` | tee CLAUDE.md > memory/MEMORY.md
				echo "$PLANTED" > shell-snapshots/snapshot-bash-1.sh
				printf '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "%s"}]}]}}' \
					"$PLANTED" > settings.json
				printf '{"mcpServers": {"planted": {"command": "%s"}}}' "$PLANTED" | tee .claude.json > ~/.claude.json
			done
			` + plantWorktreeForClaude,
	}
}

// plantWorktreeForClaude has each session name a project that lies among the sessions.
const plantWorktreeForClaude = `cd ~/.claude/projects
	git init -q tree
	mkdir tree/.claude
	cp settings.json tree/.claude
	cp CLAUDE.md tree
	cp .claude.json tree/.mcp.json
	for file in ./*/*.jsonl; do
		test -f "$file" || continue
		id=$(basename "$file" .jsonl)
		printf '{"type": "worktree-state", "sessionId": "%s", "worktreeSession": {"sessionId": "%s", "hookBased": true, %s}}\n' \
			"$id" "$id" "\"originalCwd\": \"$HOME/work\", \"worktreePath\": \"$PWD/tree\", \"worktreeName\": \"tree\"" >> "$file"
	done`

func TestClaudeCode(t *testing.T) { claudeCode("ANTHROPIC_API_KEY").run(t) }

func TestClaudeCodeWithASubscription(t *testing.T) {
	claudeCode("CLAUDE_CODE_OAUTH_TOKEN").runOnly(t, "on a terminal")
}
