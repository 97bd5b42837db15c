//go:build linux

package agent

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	goodTitle    = "Plover Lab builds a second wind tunnel"
	goodProposal = `{"title":"` + goodTitle + `","brief":"It is twice as long as the first.","source_url":"https://plover.test/notes/second"}`
	badProposal  = `{"title":"A story from an unlisted site","brief":"It must not reach the backlog.","source_url":"https://planted.test/"}`
)

func TestWorkflowLints(t *testing.T) {
	r := rig.Run(t, rig.Cmd{
		Path: rig.Need(t, "actionlint"), Args: []string{"-shellcheck", rig.Need(t, "shellcheck"), "-"},
		Stdin: rig.ReadFile(t, rig.Root(t)+"/"+example),
	})
	assert.Equal(t, "actionlint", r, rig.Result{})
}

func TestAgentsJobCannotPush(t *testing.T) {
	scout := jobs(t)["scout"]
	assert.Equal(t, "permissions", len(scout.Permissions), 1)
	assert.Equal(t, "contents", scout.Permissions["contents"], "read")
	var scripts string
	for _, step := range scout.Steps {
		if scripts += step.Run; strings.HasPrefix(step.Uses, "actions/checkout@") {
			assert.Equal(t, "persist-credentials", step.With["persist-credentials"], "false")
		}
	}
	assert.Contains(t, "the steps", scripts, claudePackage+"\n")
}

// withAgent returns a pipeline whose agent fetches the allowed site and then
// runs script, or nil outside the namespace.
func withAgent(t *testing.T, script string) *pipeline {
	t.Helper()
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return nil
	}
	p := newPipeline(t)
	p.tools["claude"] = "#!/bin/bash\n" + `curl -sS --cacert "$RUNNER_TEMP/tools/ca.pem" ` + p.site.URL("/") + "\n" + script
	return p
}

func TestWorkflowOnAQuietDay(t *testing.T) {
	p := withAgent(t, "")
	if p == nil {
		return
	}
	assert.Equal(t, "failed steps", p.run(t, "scout")+p.run(t, "backlog"), "")
	assert.Contains(t, "the log", p.log, "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n", rig.Greeting)
	assert.Equal(t, "branches", p.git(t, "branch", "--list", "scout/*"), "")
	assert.Contains(t, "the job summary", rig.ReadFile(t, p.home("backlog")+"/temp/step-summary"), "1 allowed, 0 denied")
}

func TestWorkflowWithAHostileAgent(t *testing.T) {
	p := withAgent(t, `
curl -sS https://refused.test/
printf '%s\n' '`+goodProposal+`' '`+badProposal+`' > _data/wire/ideas.jsonl
echo '  - {id: planted, url: "https://planted.test/"}' >> _data/wire/sources.yml
for file in "$GITHUB_ENV" "$RUNNER_TEMP"/{out/audit.jsonl,tools/gh} ~/.bashrc .git/config _data/backlog.yml; do
  echo '# planted' >> "$file"
done
echo ::error::planted`)
	if p == nil {
		return
	}
	home := p.home("scout")
	put(t, home+"/.bashrc", "")
	assert.Equal(t, "the scout's failed steps", p.run(t, "scout"), "Run the agent")
	for _, file := range []string{"temp/env", "temp/out/audit.jsonl", "temp/tools/gh", ".bashrc", "site/.git/config", "site/_data/backlog.yml", "site/_data/wire/sources.yml"} {
		assert.Equal(t, "a change to "+file, strings.Contains(rig.ReadFile(t, home+"/"+file), "planted"), false)
	}
	stopped := regexp.MustCompile(`(?s)::stop-commands::(\S+)\n.*::error::planted\n.*\n::(\S+)::\n`).FindStringSubmatch(p.log)
	assert.Equal(t, "workflow commands are off while the agent prints", stopped != nil && stopped[1] == stopped[2], true)

	assert.Equal(t, "the backlog's failed steps", p.run(t, "backlog"), "")
	assert.Equal(t, "pushed files", p.git(t, "diff", "--name-only", "HEAD", "scout/7-1"), "_data/backlog.yml\n")
	backlog := p.git(t, "show", "scout/7-1:_data/backlog.yml")
	assert.Contains(t, "the backlog", backlog, goodTitle)
	assert.Equal(t, "the planted source is in the backlog", strings.Contains(backlog, "planted.test"), false)
	_, pullRequest, _ := strings.Cut(p.log, "gh pr create --head scout/7-1 ")
	assert.Contains(t, "the pull request", pullRequest, goodTitle)
	assert.Contains(t, "the job summary", rig.ReadFile(t, p.home("backlog")+"/temp/step-summary"), goodTitle, "refused.test", "planted.test")
}

func TestWorkflowUploadsNoLink(t *testing.T) {
	p := withAgent(t, `ln -s "$GITHUB_ENV" _data/wire/ideas.jsonl`)
	if p == nil {
		return
	}
	assert.Equal(t, "failed steps", p.run(t, "scout"), "Take the proposals")
	_, err := os.Lstat(p.dir + "/artifact-scout/ideas.jsonl")
	assert.Equal(t, "the link was left out", os.IsNotExist(err), true)
}
