//go:build linux

package agent

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestClaudeCodeCommitsUnderThePlainCommand(t *testing.T) {
	rig.InstallClaude(t)
	for name, folder := range map[string]string{"checkout": "work", "worktree": "linked"} {
		t.Run(name, func(t *testing.T) {
			if rig.InNamespace(t, "fetchgate") {
				testPlainCommit(t, folder)
			}
		})
	}
}

func testPlainCommit(t *testing.T, folder string) {
	api := &mock.Anthropic{}
	s := newScoutAccount(t, api, "ANTHROPIC_API_KEY")
	made := s.shell(t, nil, gitSetup+`
		git init
		echo first draft > notes.txt
		git add .
		git commit --message First
		git worktree add ../linked`)
	assert.Equal(t, "git's status", made.Code, 0)
	s.work = s.home + "/" + folder
	notes := s.work + "/notes.txt"
	api.Calls = []mock.ToolCall{
		{Name: "Read", Input: map[string]string{"file_path": notes}},
		{Name: "Edit", Input: map[string]string{
			"file_path": notes, "old_string": "first", "new_string": "second",
		}},
		{Name: "Bash", Input: map[string]string{"command": "git commit --all --message Second"}},
		{Name: "Bash", Input: map[string]string{"command": "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sort -u"}},
	}
	// This leaves out what a commit adds, and the empty folders for fetchgate's own state.
	const listFiles = `find ~ ! -path '*/.git/objects/*' ! -name COMMIT_EDITMSG \
		! \( -type d -path '*/.local/state*' \) | sort`
	before := s.shell(t, nil, listFiles)

	r := s.shell(t, s.env, `fetchgate run --allow api.anthropic.com --write . -- \
		claude -p "Revise the notes." --allowedTools Read,Edit,Bash`)

	assert.Equal(t, "the run", r, rig.Result{Stdout: mock.LastWords + " " + maskedValue + "\n"})
	assert.Equal(t, "logins", s.Logins(), "api.anthropic.com X-Api-Key: "+realValue)
	assert.Contains(t, "the variables", api.Result(3), "=fetchgate-placeholder-ANTHROPIC_API_KEY")
	assert.Lacks(t, "the variables", api.Result(3), realValue)
	assert.Equal(t, "the files", s.shell(t, nil, listFiles), before)
	committed := s.shell(t, nil, `git status --short --ignored; git log --format='%an: %s'; git show HEAD:notes.txt`)
	assert.Equal(t, "the history", committed.Stdout, "test: Second\ntest: First\nsecond draft\n")
}
