package run

import (
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A project is a working folder, with a home beside it.
type project struct {
	t         *testing.T
	dir, home string
}

func newProject(t *testing.T) project {
	p := project{t: t, dir: t.TempDir(), home: t.TempDir()}
	rig.Put(t, p.home+"/my notes/a.txt", "a note\n")
	rig.Put(t, p.home+"/b.txt", "a note\n")
	rig.Put(t, p.dir+"/job.sh", "cat ~/b.txt\n")
	assert.Must(t, os.Chmod(rig.Put(t, p.home+"/tool", "#!/bin/sh\n"), 0o755))
	rig.Put(t, p.dir+"/tool.sh", "~/tool\n")
	rig.Put(t, p.dir+"/job.py", `import os; print(os.environ["MODE"])`)
	return p
}

// run gives flags as a shell reads them.
func (p project) run(flags string, argv ...string) rig.Result {
	o := rig.Options{Env: []string{"HOME=" + p.home, "MODE=fast", "API_KEY=" + otherValue, "SSH_TTY=x"}}
	line := o.RunCmd(p.t, "--allow", "a.test")
	script := "exec " + line.Line() + " " + flags + ` -- "$@"`
	return rig.Run(p.t, rig.Cmd{Path: "/bin/sh", Args: append([]string{"-c", script, "sh"}, argv...), Dir: p.dir, Env: line.Env})
}

const failureLine = "fetchgate: the command failed, perhaps as it is confined: "

func TestPastingTheFlagOfAFailureMendsIt(t *testing.T) {
	t.Parallel()
	for name, argv := range map[string][]string{
		"hidden argument":     {"cat", "HOME/my notes/a.txt"},
		"hidden in a script":  {"sh", "job.sh"},
		"hidden program":      {"sh", "tool.sh"},
		"redirection":         {"sh", "-c", "echo x >out.txt"},
		"hidden folder":       {"touch", "HOME/my notes/new"},
		"variable":            {"sh", "-uc", `echo "${MODE}"`},
		"variable in a file":  {"python3", "job.py"},
		"nothing was written": {"mkdir", "out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, argv[0])
			p := newProject(t)
			argv[1] = strings.Replace(argv[1], "HOME", p.home, 1)
			failed := p.run("", argv...)
			assert.Equal(t, "lines", strings.Count(failed.Stderr, failureLine), 1)
			_, clues, _ := strings.Cut(failed.Stderr, failureLine)
			_, flag, _ := strings.Cut(clues, " (")
			flag, _, _ = strings.Cut(flag, ")")

			mended := p.run(flag, argv...)
			assert.Equal(t, "status with "+flag, mended.Code, 0)
			assert.Equal(t, "messages with "+flag, mended.Stderr, "")
		})
	}
}

func TestFailureWithNoClueNamesWhatIsClosed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const variables = "it does not get API_KEY, MODE (--env NAME, or --secret NAME@HOST for a key)\n"
	assert.Equal(t, "confined", p.run("", "false").Stderr, failureLine+
		"the working folder is read-only (--write .); your other files are hidden (--read PATH); "+variables)
	assert.Equal(t, "not confined", p.run("--confine=false", "false").Stderr,
		"fetchgate: the command failed, perhaps as it lacks a variable: "+variables)
	assert.Lacks(t, "after a typing error", p.run("", "sh", "-c", "no-such-tool").Stderr, failureLine)
	assert.Contains(t, "under --scratch", p.run("--scratch .", "false").Stderr, "git mv from moving a folder (use mv")
	assert.Equal(t, "with nothing closed", p.run("--confine=false --env MODE --env API_KEY", "false").Stderr, "")
	assert.Equal(t, "after a signal", p.run("", "sh", "-c", "kill -INT $$").Stderr, "")
	assert.Lacks(t, "after a refusal", p.run("", rig.Need(t, "curl"), "-s", "https://b.test/").Stderr, failureLine)
}

func TestFailureNamesHiddenAndProtectedFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	rig.Put(t, p.dir+"/.env", "A=1\n")
	rig.Put(t, p.dir+"/.envrc", "\n")
	assert.Contains(t, "with no clue", p.run("--write .", "false").Stderr,
		".env is hidden (--read .env); .envrc is protected (--write .envrc)")
	assert.Contains(t, "after it was only read", p.run("--write .", "grep", "A", ".envrc").Stderr, "other files are hidden")
	const script = "grep A .env && echo x >.envrc"
	assert.Contains(t, "with clues", p.run("--write .", "sh", "-c", script).Stderr,
		failureLine+".env is hidden (--read .env); .envrc is protected (--write .envrc)\n")
	prints(t, p.run("--write . --read .env --write .envrc", "sh", "-c", script), "A=1\n")
}

func TestFailureNamesAFileThatWasMeantAsAFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	assert.Contains(t, "message", p.run("--write dist --write out.txt", "mkdir", "dist/a").Stderr,
		failureLine+"dist is an empty file (for a folder, remove it and give --write dist/); the working")
	assert.Must(t, os.Remove(p.dir+"/dist"))
	prints(t, p.run("--write dist/", "mkdir", "dist/a"), "")
}

func TestFailureOfAGitClientNamesItsLogins(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	git := rig.Need(t, "git")
	const clue = "git has neither ssh nor your logins (--secret "
	assert.Contains(t, "after a push", p.run("", git, "push").Stderr, failureLine+clue)
	assert.Lacks(t, "after a commit", p.run("", git, "commit").Stderr, clue)
}

func TestLossThatCausesNoFailureIsNamedFirst(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	got := p.run("", "sh", "-c", `echo "[$API_KEY$UNSET]" >~/out.txt; echo ran >&2`)
	assert.Equal(t, "status", got.Code, 0)
	assert.Contains(t, "warnings", got.Stderr, "$API_KEY is withheld (--secret API_KEY@HOST",
		"is thrown away (--write "+p.home+"/out.txt)\nran\n")
	assert.Lacks(t, "warnings", got.Stderr, "UNSET", otherValue)
	_, err := os.Stat(p.home + "/out.txt")
	assert.Equal(t, "the file is lost", os.IsNotExist(err), true)

	prints(t, p.run("", "sh", "-c", `set -e; echo x >/tmp/a 2>/dev/null; cat /tmp/a`), "x\n")
	prints(t, p.run("", "echo", "$MODE", "> /tmp/a"), "$MODE > /tmp/a\n")
}
