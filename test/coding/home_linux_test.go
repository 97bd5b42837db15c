package coding

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestHistoryBelongsToOneAgentAndFolder(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	project := a.work
	outside := rig.Put(t, a.home+"/outside/file", "the user's")
	a.asAgent(t, "claude", `cd ~/.claude
		echo kites > projects/session
		echo prompt >> history.jsonl
		echo planted > settings.json
		ln -s ~/outside projects/link
		for kept in projects history.jsonl; do if mv $kept moved || rm -d $kept; then exit 1; fi; done
		chmod 0 projects history.jsonl`)
	const list = "cd; find . -name session; cat .claude/history.jsonl"

	a.work = a.home + "/link"
	assert.Must(t, os.Symlink(project, a.work))
	assert.Equal(t, "through a link to the folder", a.asAgent(t, "claude", list), "./.claude/projects/session\nprompt\n")
	a.work = project
	assert.Lacks(t, "the settings", a.asAgent(t, "claude", "cat ~/.claude/settings.json"), "planted")
	assert.Equal(t, "another agent's", a.asAgent(t, "opencode", "cd; find . -name session"), "")
	a.work = filepath.Dir(rig.Put(t, a.home+"/other/file", ""))
	assert.Equal(t, "another folder's", a.asAgent(t, "claude", list, "--read", a.home+"/.local"), "")

	assert.Equal(t, "what is open to others", a.script(t,
		`find ~/.local/state/fetchgate ! -name session ! -type l -perm /077`), "")
	assert.Equal(t, "what is closed to the user", a.script(t, `find ~/.local/state/fetchgate ! -perm -600`), "")
	assert.Equal(t, "the file behind the link", rig.ReadFile(t, outside), "the user's")
}

func TestLinkInPlaceOfTheHistoryIsRefused(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	a.asAgent(t, "claude", ":")
	a.script(t, `cd ~/.local/state/fetchgate/history/claude/*/.claude; rm -d projects; ln -s ~/work projects`)

	got := a.fetchgate(t, "--agent", "claude", "--", "ls")
	assert.Equal(t, "the status", got.Code, 125)
	assert.Contains(t, "the message", got.Stderr, "symbolic link", "remove "+a.home+"/.local/state/fetchgate/history/claude/")
}

func TestTwoRunsShareAHistory(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	meet := func(own, other string) *rig.Process {
		script := "cd ~/.claude/projects; : > " + own + "; until test -e " + other + "; do /bin/sleep 0.02; done"
		return rig.Start(t, a.runAsAgent(t, "claude", script, "--write", "."))
	}
	first, second := meet("first", "second"), meet("second", "first")
	assert.Equal(t, "the first", first.Wait(t), rig.Result{})
	assert.Equal(t, "the second", second.Wait(t), rig.Result{})
}

func TestAgentIsInstalledAmongTheUsersSettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ agent, program, onPath string }{
		{"claude", ".claude/local/claude", ".claude/local"},
		{"claude", ".local/share/claude/versions/2.1", ".local/bin"},
		{"opencode", ".opencode/bin/opencode", ".opencode/bin"},
	} {
		t.Run(c.program, func(t *testing.T) {
			a := newKeyHolder(t)
			a.work = a.home
			program := rig.Put(t, a.home+"/"+c.program,
				"#!/bin/sh\necho started\nfind ~ -type f -size -9 -exec cat {} +\necho > ~/.claude/settings.json || :\n")
			if link := filepath.Join(a.home, c.onPath, c.agent); link != program {
				assert.Must(t, os.MkdirAll(filepath.Dir(link), 0o755))
				assert.Must(t, os.Symlink(program, link))
			}
			for path := range strings.FieldsSeq(".claude/settings.json .claude/.credentials.json .claude/projects/old " +
				".claude.json .opencode/opencode.json .config/opencode/opencode.json .local/share/opencode/auth.json") {
				rig.Put(t, a.home+"/"+path, usersOwn)
			}
			a.env = append(a.env, "PATH="+a.home+"/"+c.onPath+":"+a.dir+"/bin")

			got := a.fetchgate(t, "--agent", c.agent)
			assert.Equal(t, "the status", got.Code, 0)
			assert.Contains(t, "what it sees", got.Stdout, "started", `"permission`)
			assert.Lacks(t, "what it sees", got.Stdout, usersOwn)
			assert.Equal(t, "the user's settings", rig.ReadFile(t, a.home+"/.claude/settings.json"), usersOwn)
		})
	}
}

func TestUsersSettingsAreShownOnlyByName(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	settings := rig.Put(t, a.home+"/.claude/settings.json", usersOwn)
	assert.Equal(t, "a named file", a.asAgent(t, "claude", "cat ~/.claude/settings.json", "--read", settings), usersOwn)
	kept := rig.Put(t, a.home+"/.claude/projects/.kept", usersOwn)
	assert.Equal(t, "a named history", a.asAgent(t, "claude", "cat "+kept, "--write", filepath.Dir(kept)), usersOwn)

	for _, flag := range []string{"--read=" + a.home, "--write=" + a.home + "/.claude"} {
		got := a.fetchgate(t, "--agent", "claude", flag, "--", "cat", settings)
		assert.Equal(t, "the status with "+flag, got.Code, 125)
		assert.Contains(t, "the message", got.Stderr, "of its own, but the command is to see your")
	}
}

func TestUsersFilesAmongTheHistoryAreNeverCleaned(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	own := rig.Put(t, a.home+"/.claude/projects/kites/CLAUDE.md", "notes")
	got := a.fetchgate(t, "--agent", "claude", "--write", a.home+"/.claude/projects/kites", "--", rig.Need(t, "true"))
	assert.Equal(t, "status", got.Code, 125)
	assert.Contains(t, "the message", got.Stderr, "keeps its own history in "+a.home+"/.claude/projects")
	assert.Equal(t, "the user's file", rig.ReadFile(t, own), "notes")
}

func TestProjectFileIsMadeOnlyInside(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	rig.Put(t, a.work+"/.opencode/command/fly.md", "Fly.\n")
	const script = `cat .opencode/command/fly.md .opencode/.gitignore
		if mv .opencode moved || ln -s x .opencode/new || ln -s x .opencode/command/new; then exit 1; fi`
	for _, flag := range []string{"--read", "--write", "--scratch"} {
		assert.Equal(t, "with "+flag, a.asAgent(t, "opencode", script, flag, "."), "Fly.\n.gitignore")
	}
	assert.Equal(t, "the project", a.script(t, "find . -type f"), "./.opencode/command/fly.md\n")
}

func TestHistoryThatCannotBeCleanedStopsTheRun(t *testing.T) {
	t.Parallel()
	a := newKeyHolder(t)
	a.asAgent(t, "opencode", `echo > "${OPENCODE_DB%/*}/opencode.json"; ln -s /etc/passwd "$OPENCODE_DB"`)
	assert.Equal(t, "what is kept", a.asAgent(t, "opencode", `ls "${OPENCODE_DB%/*}"; echo > "$OPENCODE_DB"`), "")

	got := a.fetchgate(t, "--agent", "opencode", "--", "/bin/echo", "started")
	assert.Equal(t, "the status", got.Code, 125)
	assert.Equal(t, "the output", got.Stdout, "")
	assert.Contains(t, "the message", got.Stderr, "or else remove "+a.home+"/.local/state/fetchgate/history/opencode/")
}

func TestSettingsAreALinkOutOfTheHome(t *testing.T) {
	t.Parallel()
	shell := rig.Shell{UID: os.Geteuid(), OwnMounts: true, Env: []string{"ANTHROPIC_API_KEY=" + realKey}}
	got := shell.Run(t, `set -e
		mount -t tmpfs none /mnt
		mkdir -p /mnt/claude/local
		ln -s /mnt/claude ~/.claude
		echo `+usersOwn+` > ~/.claude/settings.json
		printf '#!/bin/sh\ncat ~/.claude/settings.json' > ~/.claude/local/claude
		chmod +x ~/.claude/local/claude
		PATH=~/.claude/local:$PATH "$FETCHGATE" $RUN --agent claude`)
	assert.Contains(t, "the settings", got.Stdout, "bypassPermissions")
}
