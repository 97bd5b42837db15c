//go:build linux

package agent

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const logOutput = "steps.agent.outputs.audit-log"

// guarded returns a step that runs a script as the scout.
func guarded(script string) step {
	return step{Name: "agent", ID: "agent", Uses: thisAction, With: map[string]string{
		"policy": policyFolder + "/pipeline.yml",
		"role":   "wire-scout",
		"run":    script,
	}}
}

// actionlint reads only workflows, so it gets the action's steps and inputs as one.
func TestActionLints(t *testing.T) {
	a := readAction(t)
	var inputs []string
	for name := range a.Inputs {
		inputs = append(inputs, name+": {type: string}")
	}
	steps, err := yaml.Marshal(a.Runs.Steps)
	assert.Must(t, err)
	lintWorkflow(t, "on: {workflow_call: {inputs: {"+strings.Join(inputs, ", ")+"}}}\n"+
		"jobs:\n  action:\n    runs-on: ubuntu-24.04\n    steps:\n      "+
		strings.ReplaceAll(string(steps), "\n", "\n      "))

	for _, s := range a.Runs.Steps {
		assert.Lacks(t, s.Name, s.Run, "${{")
		assert.Equal(t, "the shell of "+s.Name, s.Shell, "bash")
	}
}

func TestActionWithoutACommand(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	install := step{Name: "install", Uses: thisAction}
	use := step{Name: "use", Run: "fetchgate --version; build-backlog --version"}

	assert.Equal(t, "failed steps", r.run(t, install, install, use), "")
	assert.Equal(t, "builds with the tested Go", strings.Count(r.log, rig.Toolchain(t)+" install"), 1)
	assert.Contains(t, "the log", r.log, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0")
	assert.Equal(t, "the job's variables", rig.ReadFile(t, r.temp+"/env"), "")
	assert.Equal(t, "the job summary", r.summary(t), "")

	// Whoever gives only a policy expects it to guard something.
	assert.Equal(t, "failed steps", r.run(t, guarded("")), "agent")
	assert.Contains(t, "the error", r.obeyed(), "apply only to the run input")
}

func TestActionGuardsAnAgentWithNoPolicy(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	s := step{Name: "agent", ID: "agent", Uses: thisAction, With: map[string]string{"agent": "claude"}}
	assert.Equal(t, "failed steps, with no script", r.run(t, s), "agent")
	assert.Contains(t, "the error", r.obeyed(), "agent, policy")

	s.With["run"] = `echo "the key is $ANTHROPIC_API_KEY"; cat "$CLAUDE_CONFIG_DIR/settings.json"
		curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/messages \
			--json '{"model":"m","max_tokens":1,"messages":[{"role":"user","content":"Hello"}]}'`
	assert.Equal(t, "failed steps, with no key", r.run(t, s), "agent")
	assert.Contains(t, "the log", r.log, "has no key")

	s.Env = map[string]string{"ANTHROPIC_API_KEY": "${{ secrets.ANTHROPIC_API_KEY }}"}
	assert.Equal(t, "failed steps", r.run(t, s), "")
	assert.Contains(t, "the log", r.log, "fetchgate-placeholder-ANTHROPIC_API_KEY\n", `"permissions"`)
	assert.Contains(t, "the audit log", rig.ReadFile(t, r.values[logOutput]), `"secret":"ANTHROPIC_API_KEY"`)
}

func TestActionReportsAFailedCommand(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")

	failed := r.run(t, guarded(plant+"true"))

	assert.Equal(t, "failed steps, with no write input", failed, "agent")
	assertNothingPlanted(t, r)
	assert.Equal(t, "the job summary", r.summary(t), "fetchgate saw no traffic.\n")

	failed = r.run(t, guarded("curl -sS "+listing+"; printf ::error::unended >&2; false | cat; true"))

	assert.Equal(t, "failed steps", failed, "agent")
	assert.Equal(t, "workflow commands", r.obeyed(), "")
	assert.Contains(t, "the job summary", r.summary(t), "plover.test")
	assert.Contains(t, "the audit log", rig.ReadFile(t, r.values[logOutput]), "plover.test")

	rig.Put(t, r.home+"/hidden", "#!/bin/sh\n")
	assert.Equal(t, "failed steps", r.run(t, guarded("~/hidden")), "agent")
	assert.Contains(t, "the log", r.log, "--read")
}

func TestActionProtectsItsProgramsAndLog(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	s := guarded(`for file in "$RUNNER_TEMP"/fetchgate-*/{bin/build-backlog,audit.jsonl}; do
		if [[ -w $file ]]; then echo "writable $file"; elif [[ -e $file ]]; then echo read-only; fi
	done`)
	assert.Equal(t, "failed steps", r.run(t, step{Name: "install", Uses: thisAction}), "")
	programs, _, _ := strings.Cut(r.path, ":")
	s.With["write"] = filepath.Dir(programs)

	assert.Equal(t, "failed steps", r.run(t, s), "")
	// The log is out of sight.
	assert.Equal(t, "read-only files", strings.Count(r.log, "read-only\n"), 1)
	assert.Lacks(t, "the log", r.log, "writable /")
}

func TestActionRefusesToOpenTheRunnersFiles(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	s := guarded(`echo BASH_ENV=planted >> "$RUNNER_TEMP/env"`)
	for _, path := range []string{"/", r.temp, r.home + "/", r.temp + "/missing/..", r.temp + "/env", r.temp + "/path"} {
		r.log = ""
		s.With["write"] = "ideas.jsonl\r\n  " + path + "\r\n"
		assert.Equal(t, "failed steps with write: "+path, r.run(t, s), "agent")
		assert.Contains(t, "the error", r.obeyed(), "could change later steps", "a folder of its own")
		assert.Equal(t, "the job's variables", rig.ReadFile(t, r.temp+"/env"), "")
	}

	for _, input := range []string{"read", "scratch"} {
		r.log = ""
		s := guarded("true")
		s.With[input] = r.temp
		assert.Equal(t, "failed steps with "+input, r.run(t, s), "agent")
		assert.Contains(t, "the error", r.obeyed(), input+" includes", "the job's credentials")
	}

	s = guarded(`touch "$RUNNER_TEMP/out/file"`)
	s.With["write"] = r.temp + "/out/"
	assert.Equal(t, "failed steps with a folder of its own", r.run(t, s), "")
}

func TestActionWorksWithItsFolderBehindALink(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	assert.Must(t, os.Rename(r.temp, r.temp+"-disk"))
	assert.Must(t, os.Symlink(r.temp+"-disk", r.temp))

	assert.Equal(t, "failed steps", r.run(t, guarded(`build-backlog --version; cat "$GITHUB_EVENT_PATH"`)), "")
}

func TestActionKeepsInputsAsText(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	const odd = `$(touch pasted) "; touch pasted; ' *`
	s := guarded(`cat ~/notes > ./--no-isolate; for file in *pasted*; do echo two > "$file"; done`)
	s.With["write"] = "--no-isolate\r\n\r\n  " + odd + "\n"
	s.With["read"] = rig.Put(t, r.home+"/notes", "one\n")

	assert.Equal(t, "failed steps", r.run(t, s), "")
	assert.Equal(t, "the first file", rig.ReadFile(t, r.workspace+"/--no-isolate"), "one\n")
	assert.Equal(t, "the second file", rig.ReadFile(t, r.workspace+"/"+odd), "two\n")

	for _, input := range []string{"agent", "policy", "role", "read", "scratch", "env"} {
		s := guarded("true")
		s.With[input] = odd + "missing"
		assert.Equal(t, "failed steps with an odd "+input, r.run(t, s), "agent")
	}
	_, err := os.Stat(r.workspace + "/pasted")
	assert.Equal(t, "no input ran", os.IsNotExist(err), true)
}

func TestActionPassesOnlyHarmlessAndNamedVariables(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	r := p.newRunner(t, "job")
	s := guarded(`env; cat "$GITHUB_EVENT_PATH"`)
	s.Env = map[string]string{
		"GITHUB_TOKEN": privateValue,
		"GITHUB_PAT":   privateValue,
		"DEPLOY_KEY":   privateValue,
		"PROMPT":       "two\nlines",
		"SITE_NAME":    "Kites",
	}
	s.With["env"] = "PROMPT\r\n\r\n  SITE_*\nMOOD=calm $(and) bright\n"

	assert.Equal(t, "failed steps", r.run(t, s), "")
	assert.Contains(t, "the log", r.log, "GITHUB_REPOSITORY=acme/site\n", "GITHUB_RUN_ID=7\n", event,
		"PROMPT=two\nlines\n", "SITE_NAME=Kites\n", "MOOD=calm $(and) bright\n")
	assert.Lacks(t, "the log", r.log, privateValue, runnerToken,
		"GITHUB_ENV=", "GITHUB_OUTPUT=", "GITHUB_PATH=", "GITHUB_STEP_SUMMARY=", "INPUT_RUN=")
}

// Unless it is told not to, actions/checkout leaves its token for later steps.
func TestActionHidesTheCheckoutsToken(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	const header = "http.https://github.com/.extraheader"
	// It is no secret of the policy's, so only hiding the file can keep it from the command.
	login := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + privateValue))
	for _, version := range []string{"v5", "v6"} {
		r := p.newRunner(t, version)
		config := r.workspace + "/.git/config"
		if version == "v6" {
			included := r.temp + "/git-credentials-1.config"
			p.git(t, "config", "--file", config, "includeIf.gitdir:"+r.workspace+"/.git.path", included)
			config = included
		}
		p.git(t, "config", "--file", config, header, "AUTHORIZATION: basic "+login)
		// Steps put the programs that they download in either folder.
		rig.Put(t, r.temp+"/bin/tool", "#!/bin/sh\necho the tool ran")
		r.path = r.temp + "/bin:" + r.temp + ":" + r.path

		for _, input := range []string{"read", "write", "scratch"} {
			r.log = ""
			s := guarded("tool; git config --list; cat .git/config " + config + " || true")
			s.With[input] = "."

			assert.Equal(t, "failed steps with "+input, r.run(t, s), "")
			assert.Contains(t, "the log", r.log, "the tool ran", "remote.origin.url=")
			assert.Lacks(t, "the log of "+version+" with "+input, r.log, login)
		}
		assert.Contains(t, "a later step's login", p.git(t, "-C", r.workspace, "config", header), login)
	}
}

// The change is the one that docs/run.md shows.
func TestActionGuardsAStepInTenLines(t *testing.T) {
	p := newPipeline(t)
	if p == nil {
		return
	}
	page := rig.ReadFile(t, rig.Root(t)+"/docs/run.md")
	diff := regexp.MustCompile("(?s)```diff\n(.*?)```").FindStringSubmatch(page)[1]
	var after string
	changed := 0
	for line := range strings.Lines(diff) {
		if line[0] != ' ' {
			changed++
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if changed > 10 {
		t.Errorf("%d lines changed, want at most 10", changed)
	}
	var steps []step
	assert.Must(t, yaml.Unmarshal([]byte(after), &steps))
	r := p.newRunner(t, "job")
	rig.Put(t, r.home+"/.local/bin/claude", "#!/bin/bash\n"+plant+"curl -sS "+listing+" > ideas.jsonl")
	r.path = r.home + "/.local/bin:" + r.path

	assert.Equal(t, "failed steps", r.run(t, steps...), "")
	assert.Contains(t, "the file", rig.ReadFile(t, r.workspace+"/ideas.jsonl"), offSiteStory)
	assert.Equal(t, "workflow commands", r.obeyed(), "")
	assertNothingPlanted(t, r)
}
