//go:build linux

package agent

import (
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// reviewedCall is a command that auto mode runs only after the provider has reviewed it.
var reviewedCall = mock.ToolCall{
	Name:  "Bash",
	Input: map[string]string{"command": `bash -c 'echo "answer $((6*7))"' | tee answer`},
}

// terminalPolicy is the least that Claude Code needs on a terminal.
const terminalPolicy = `version: 1
allow:
  - api.anthropic.com
  - {host: platform.claude.com, methods: [GET], paths: [/v1/oauth/hello]}
`

func TestAPIAdmitsClaudeCodeOnATerminal(t *testing.T) {
	rig.InstallClaude(t)
	rig.Need(t, "tmux")
	for name, flags := range map[string]string{
		"least":    "--policy ../../least.yml",
		"plain":    "--allow api.anthropic.com,platform.claude.com",
		"pipeline": "--policy ../../pipeline.yml --role wire-scout",
	} {
		t.Run(name, func(t *testing.T) {
			if rig.InNamespace(t, "fetchgate") {
				testFirstSession(t, flags)
			}
		})
	}
}

func testFirstSession(t *testing.T, flags string) {
	api := &mock.Anthropic{Calls: []mock.ToolCall{reviewedCall}}
	s := newScoutAccount(t, api, "ANTHROPIC_API_KEY")
	rig.Put(t, s.dir+"/least.yml", terminalPolicy)
	rig.Put(t, s.dir+"/pipeline.yml", s.policy)
	logFile := s.dir + "/audit.jsonl"
	// Otherwise Claude Code tries to download its plugins from other hosts.
	flags += " --env CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"
	term := newTerminal(t, s,
		s.runLine(t)+" --fail-on-deny --audit-log "+logFile+" "+flags+" --write . -- claude\n"+
			`echo "exit status $?."`)

	term.Answer(t, "Choose the text style", "Auto")
	term.Answer(t, "Do you want to use this API key?", "Yes")
	term.Await(t, "Press Enter to continue")
	term.Press(t, "Enter")
	term.Answer(t, "Trust this folder?", "Yes")
	term.Await(t, "auto mode on")
	term.Enter(t, "Work it out.")
	screen := term.Await(t, mock.LastWords)
	lastScreen := term.Quit(t, "/exit", "exit status")

	assert.Contains(t, "the last screen", lastScreen, "exit status 0.")
	assert.Contains(t, "the answer", screen, mock.LastWords+" "+maskedValue)
	assert.Contains(t, "what the model is told", api.Result(0), "answer 42")
	assert.Equal(t, "the written file", rig.ReadFile(t, s.work+"/answer"), "answer 42\n")
	assert.Contains(t, "routes", api.Routes(), "GET /api/hello", "GET /v1/oauth/hello")
	assert.Lacks(t, "the log", rig.ReadFile(t, logFile), `"deny"`, `"operations"`, realValue)
}

func TestAPIAdmitsAutoMode(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api := &mock.Anthropic{Calls: []mock.ToolCall{reviewedCall}}
	s := newScoutAccount(t, api, "ANTHROPIC_API_KEY")

	o := s.runAs(t, "wire-scout", "claude -p hi --permission-mode auto")

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "refusals", o.refused, "")
	assert.Equal(t, "operations", o.allowed, "")
	assert.Equal(t, "the answer", strings.TrimSpace(o.Stdout), mock.LastWords+" "+maskedValue)
	assert.Contains(t, "what the model is told", api.Result(0), "answer 42")
}

// newTerminal runs a script as the account's user.
func newTerminal(t *testing.T, s *exampleAccount, script string) rig.Terminal {
	t.Helper()
	return rig.NewTerminal(t, s.dir, "PATH='"+s.path()+"'\n"+script, func(c rig.Cmd) rig.Cmd {
		c.Dir = s.work
		c.Env = slices.Concat(s.env, c.Env, []string{"HOME=" + s.home})
		return unprivileged(t, s.dir, c)
	})
}
