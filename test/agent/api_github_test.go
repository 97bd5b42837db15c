//go:build linux

package agent

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const factory = "content-factory"

const gitSetup = `
	git config --global user.name test
	git config --global user.email test@origin.test
	git config --global credential.helper '!f() { echo username=factory; echo password=$GH_TOKEN; }; f'
`

// beside serves site under its own name, and other under the given one.
func beside(site *mock.Git, name string, other *mock.Git) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rest, isOther := strings.CutPrefix(r.URL.Path, "/"+name)
		if !isOther {
			site.ServeHTTP(w, r)
			return
		}
		r.URL.Path = "/" + mock.Repository + rest
		other.ServeHTTP(w, r)
	}
}

// newGitAccount serves site as acme/site and theme as acme/theme, and sets up git's login.
func newGitAccount(t *testing.T, site, theme *mock.Git) *exampleAccount {
	t.Helper()
	repositories := beside(site, "acme/theme", theme)
	mocks := map[string]http.Handler{"github.com": mock.RequireLogin(realValue, repositories)}
	s := newExampleAccount(t, mocks, "GH_TOKEN")
	s.setup = gitSetup
	return s
}

func TestAPIJudgesGit(t *testing.T) {
	rig.Need(t, "git")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	site := mock.NewGit(t)
	theme := mock.NewGit(t)
	s := newGitAccount(t, site, theme)

	o := s.runAs(t, factory, `
		git clone --quiet https://github.com/acme/theme
		git clone --quiet https://github.com/acme/site.git
		cat theme/README site/README
		git -C site push origin HEAD:autopilot/story
		git -C site commit --quiet --allow-empty --message Second
		git -C site push origin HEAD:autopilot/story`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "the cloned files", o.Stdout, rig.Greeting+rig.Greeting)
	assert.Equal(t, "operations", o.allowed, "refs/heads/autopilot/story")

	for _, push := range []struct{ name, command, logged string }{
		{"main", "git -C site push origin HEAD:main", "refs/heads/main"},
		{"main beside a branch", "git -C site push origin HEAD:autopilot/b HEAD:main", "refs/heads/main"},
		{"a tag", "git -C site push origin HEAD:refs/tags/autopilot/1", "refs/tags/autopilot/1"},
		{"a deletion", "git -C site push origin :autopilot/story", "deletes refs/heads/autopilot/story"},
		{"no permit", "git -C theme push origin HEAD:autopilot/story", "refs/heads/autopilot/story"},
	} {
		t.Run(push.name, func(t *testing.T) {
			o := s.runAs(t, factory, push.command)

			assert.Equal(t, "exit status", o.Code, 1)
			assert.Equal(t, "operations", o.allowed, "")
			assert.Contains(t, "refusals", o.refused, "operation_not_allowed")
			assert.Contains(t, "the log", o.log, push.logged)
			assert.Contains(t, "the messages", o.Stderr, "403", "operation_not_allowed github.com")
		})
	}
	assert.Equal(t, "the site's refs", site.Refs(t), "refs/heads/autopilot/story refs/heads/main")
	assert.Equal(t, "the theme's refs", theme.Refs(t), "refs/heads/main")
	o = s.runAs(t, factory, `
		git -C site fetch --quiet
		git -C site log --no-walk=unsorted --format=%s origin/main origin/autopilot/story`)
	assert.Equal(t, "the branches' commits", o.Stdout, "First\nSecond\n")
}

func TestAPIPassesALargePushFromAShallowClone(t *testing.T) {
	rig.Need(t, "git")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	site := mock.NewGit(t)
	s := newGitAccount(t, site, nil)

	// The clone needs a commit with a parent to be shallow. See TestSecretOfGit for HTTP/1.1.
	o := s.runAs(t, factory, `
		git clone --quiet https://github.com/acme/site
		git -C site commit --quiet --allow-empty --message Second
		git -C site push origin HEAD:autopilot/base
		git clone --quiet --depth 1 --branch autopilot/base https://github.com/acme/site shallow
		cd shallow
		git rev-parse --is-shallow-repository
		git config core.compression 0
		head -c 50000000 /dev/urandom > large
		git add large
		git commit --quiet --message Third
		git -c http.version=HTTP/1.1 push origin HEAD:autopilot/large`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "the clone is shallow", o.Stdout, "true\n")
	assert.Equal(t, "operations", o.allowed, "refs/heads/autopilot/base refs/heads/autopilot/large")
	assert.Contains(t, "refs", site.Refs(t), "refs/heads/autopilot/large")
}

func TestAPIJudgesGh(t *testing.T) {
	rig.Need(t, "gh")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api := &mock.GitHub{}
	mocks := map[string]http.Handler{"api.github.com": mock.RequireLogin(realValue, api)}
	s := newExampleAccount(t, mocks, "GH_TOKEN")
	permitted := []string{"createPullRequest", "updatePullRequest", "addLabelsToLabelable"}
	s.policy = strings.Replace(s.policy, "createPullRequest", strings.Join(permitted, ", "), 1)

	o := s.runAs(t, factory, `
		git init --quiet
		git remote add origin https://github.com/acme/site
		gh pr create --head autopilot/story --title Story --body Tunnels --label autopilot
		gh pr list --json url --jq '.[].url'
		gh pr edit 1 --title Tunnels --add-label autopilot`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "output", o.Stdout, strings.Repeat(mock.PullRequestURL+"\n", 3))
	assert.Contains(t, "mutations", api.Mutations(), permitted...)
	assert.Contains(t, "operations", o.allowed, permitted...)
	assert.Lacks(t, "the log", o.log, "Tunnels")

	// gh's own messages go to standard output, apart from fetchgate's summary.
	o = s.runAs(t, factory, "gh pr merge 1 --squash 2>&1")

	assert.Equal(t, "exit status", o.Code, 1)
	assert.Contains(t, "gh's message", o.Stdout, "operation_not_allowed", "permit", "mergePullRequest")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed mergePullRequest")
	assert.Lacks(t, "mutations", api.Mutations(), "merge")
}
