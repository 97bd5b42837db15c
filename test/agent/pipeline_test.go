//go:build linux

package agent

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// standIns take the place of the programs that would need a network, or change the machine.
var standIns = map[string]string{
	"go": `echo "$GOTOOLCHAIN $*"
		mkdir -p "$GOBIN"
		cp "${0%/*}"/../bin/{fetchgate,build-backlog} "$GOBIN"`,
	"npm": `folder=$3/node_modules/@anthropic-ai/claude-code-linux-x64
		mkdir -p "$folder"
		cp "${0%/*}/../claude" "$folder"`,
	"sysctl": `echo 1`,
	"sudo":   `echo "sudo $*"`,
}

const (
	// policyFolder is where the examples keep the policy and the files that it names.
	policyFolder = ".github/fetchgate"

	event       = `{"schedule":"17 6 * * *"}`
	runnerToken = "runner-9d41c07be3a5"
)

// A pipeline is the sample site under configs/pipeline.yml, with mocks of the hosts it uses.
type pipeline struct {
	*exampleAccount
	model  *mock.Anthropic
	sites  *web
	remote *mock.Git
	github *mock.GitHub
}

// newPipeline returns nil outside the namespace.
func newPipeline(t *testing.T) *pipeline {
	t.Helper()
	for _, program := range []string{"curl", "dnsmasq", "gh", "git", "ip"} {
		rig.Need(t, program)
	}
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return nil
	}
	p := &pipeline{
		model:  &mock.Anthropic{},
		sites:  &web{},
		remote: mock.NewGit(t),
		github: &mock.GitHub{},
	}
	model := http.NewServeMux()
	model.Handle("/", mock.RequireLogin(realValue, p.model))
	model.Handle(mock.PreflightPath, p.model)
	p.exampleAccount = newExampleAccount(t, map[string]http.Handler{
		"api.anthropic.com": model,
		"github.com":        mock.RequireLogin(realValue, p.remote),
		"api.github.com":    mock.RequireLogin(realValue, p.github),
		"plover.test":       p.sites,
		"elsewhere.test":    p.sites,
	}, "ANTHROPIC_API_KEY")

	rig.Put(t, p.dir+"/bin/build-backlog", rig.ReadFile(t, rig.Binary(t, "build-backlog")))
	for name, script := range standIns {
		rig.Put(t, p.dir+"/stand-ins/"+name, "#!/bin/bash -e\n"+script)
	}
	rig.Put(t, p.dir+"/action/go.mod", rig.ReadFile(t, rig.Root(t)+"/go.mod"))
	assert.Must(t, os.CopyFS(p.dir+"/origin", os.DirFS(rig.Root(t)+"/"+rig.SiteFixture)))
	folder := p.dir + "/origin/" + policyFolder
	rig.Put(t, folder+"/pipeline.yml", p.policy)
	assert.Must(t, os.Rename(p.dir+"/origin/_data/wire/sources.yml", folder+"/sources.yml"))
	assert.Must(t, os.Rename(p.dir+"/origin/_data/backlog.yml", folder+"/backlog.yml"))
	p.git(t, "init")
	p.git(t, "add", ".")
	p.git(t, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start")
	return p
}

// git runs in the repository that the jobs check out.
func (p *pipeline) git(t *testing.T, args ...string) string {
	t.Helper()
	c := rig.Cmd{Path: "git", Args: args, Dir: p.dir + "/origin", Env: []string{"HOME=" + p.dir}}
	r := rig.Run(t, unprivileged(t, p.dir, c))
	assert.Equal(t, "git's status", r.Code, 0)
	return r.Stdout
}

// setAgent makes a script the claude that the jobs install.
func (p *pipeline) setAgent(t *testing.T, script string) {
	t.Helper()
	rig.Put(t, p.dir+"/claude", "#!/bin/bash\n"+script)
}

// newRunner returns a new machine with the site checked out.
func (p *pipeline) newRunner(t *testing.T, name string) *runner {
	t.Helper()
	r := &runner{dir: p.dir, home: p.dir + "/" + name}
	r.temp = r.home + "/work/_temp"
	r.workspace = r.home + "/work/site"
	r.path = p.dir + "/stand-ins:" + os.Getenv("PATH")
	// The key must come from the workflow.
	isKey := func(variable string) bool { return strings.HasPrefix(variable, "ANTHROPIC_API_KEY=") }
	r.env = append(slices.DeleteFunc(slices.Clone(p.env), isKey),
		"HOME="+r.home,
		"RUNNER_TEMP="+r.temp,
		"GITHUB_ENV="+rig.Put(t, r.temp+"/env", ""),
		"GITHUB_STEP_SUMMARY="+rig.Put(t, r.temp+"/summary", ""),
		"GITHUB_EVENT_PATH="+rig.Put(t, r.temp+"/_github_workflow/event.json", event),
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN="+runnerToken,
		"GITHUB_REPOSITORY="+mock.Repository,
		"GITHUB_RUN_ID=7",
		"GITHUB_RUN_ATTEMPT=1")
	r.values = scope{
		"runner.temp":                     r.temp,
		"github.token":                    realValue,
		"secrets.ANTHROPIC_API_KEY":       realValue,
		"secrets.CLAUDE_CODE_OAUTH_TOKEN": "",
	}
	rig.Put(t, r.home+"/.bashrc", "")
	p.git(t, "clone", ".", r.workspace)
	t.Cleanup(func() {
		assert.Lacks(t, "the job's log", r.log, realValue, realLogin, runnerToken)
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, r.log)
		}
	})
	return r
}

// runJob runs a job of an example, and checks which of its steps fail.
func (p *pipeline) runJob(t *testing.T, example, name, wantFailed string) *runner {
	t.Helper()
	r := p.newRunner(t, name)
	if name == "backlog" { // It pushes to a folder, in which gh would find no GitHub repository.
		rig.Put(t, r.home+"/bin/gh", "#!/bin/bash\n"+`echo "gh $*"; cat "${@: -1}"`)
		r.path = r.home + "/bin:" + r.path
	} else {
		p.git(t, "-C", r.workspace, "remote", "set-url", "origin", "https://github.com/"+mock.Repository)
	}
	failed := r.run(t, jobsOf(t, example)[name].Steps...)
	assert.Equal(t, "the failed steps of "+name, failed, wantFailed)
	assert.Equal(t, "the workflow commands of "+name, r.obeyed(), "")
	return r
}
