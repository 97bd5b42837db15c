//go:build linux

package agent

import (
	"encoding/base64"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func claudeAccount(t *testing.T, api *mock.Anthropic, secrets ...string) *account {
	t.Helper()
	s := newAccount(t, map[string]http.Handler{"api.anthropic.com": api}, secrets...)
	s.addClaude(t)
	return s
}

// leadToDummyAddress makes the mocks' names lead to an address that any entry admits.
// A local route leads it to the namespace's loopback. An interface's address would be refused.
func leadToDummyAddress(t *testing.T, s *account) {
	t.Helper()
	const addr = "192.88.98.1"
	interfaces, err := net.Interfaces()
	assert.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("call rig.InNamespace first: %s is up", i.Name)
		}
	}
	add := rig.Cmd{Path: rig.Need(t, "ip"), Args: []string{"route", "add", "local", addr, "dev", "lo"}}
	assert.Equal(t, "ip", rig.Run(t, add), rig.Result{})
	s.Origin.Listen(t, addr+":443")
	rig.Start(t, rig.Cmd{Path: rig.Need(t, "dnsmasq"), Args: []string{
		"--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/",
		"--bind-interfaces", "--listen-address=127.0.0.1",
		"--host-record=" + strings.Join(s.Hosts, ",") + "," + addr,
	}}).AwaitStderr(t, "started", 1)
	s.nameServer = "127.0.0.1:53"
}

func TestSecretNeedsOnlyOneCommandLine(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	s := claudeAccount(t, &mock.Anthropic{}, "ANTHROPIC_API_KEY")
	leadToDummyAddress(t, s)

	r := s.shell(t, s.runEnv(t), `fetchgate run --allow api.anthropic.com -- claude -p "..."`)

	assert.Equal(t, "exit status", r.Code, 0)
	assert.Equal(t, "the answer", r.Stdout, mock.LastWords+" "+maskedValue+"\n")
	assert.Equal(t, "logins", s.Logins(), "api.anthropic.com X-Api-Key: "+realValue)
	assert.Lacks(t, "the summary", r.Stderr, "warning", "secret_leak", "foreign_credential")
}

func TestSecretOfClaudeCode(t *testing.T) {
	rig.InstallClaude(t)
	for _, login := range []struct{ variable, empty, header string }{
		{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "X-Api-Key: "},
		{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "Authorization: Bearer "},
	} {
		test := func(t *testing.T, c command) {
			printEnvironment := mock.ToolCall{Name: "Bash", Input: map[string]string{"command": "env"}}
			api := &mock.Anthropic{Calls: []mock.ToolCall{printEnvironment}}
			s := claudeAccount(t, api, login.variable, login.empty)

			r := s.client(t, c, `claude -p "Look around." --allowedTools Bash`)

			assert.Equal(t, "the answer", r.Stdout, mock.LastWords+" "+maskedValue+"\n")
			assert.Equal(t, "logins", s.Logins(), "api.anthropic.com "+login.header+realValue)
			assert.Contains(t, "the tool's environment", api.Result(0), "HTTPS_PROXY=")
			assert.Lacks(t, "the tool's environment", api.Result(0), realValue)
		}
		t.Run(login.variable, func(t *testing.T) { underBoth(t, test) })
	}
}

func TestSecretOfGh(t *testing.T) {
	rig.Need(t, "gh")
	underBoth(t, func(t *testing.T, c command) {
		api := &mock.GitHub{}
		s := newAccount(t, map[string]http.Handler{"api.github.com": api}, "GH_TOKEN")

		r := s.client(t, c, `
			git init --quiet
			git remote add origin https://github.com/acme/site
			gh api graphql -f query='query { viewer { login } }' --jq .data.viewer.login
			gh pr create --head autopilot/story --title Story --body Text --label autopilot
			gh pr list --json url --jq '.[].url'
			gh pr edit 1 --add-label autopilot
			gh issue create --title Story --body Text`)

		want := maskedValue + "\n" + strings.Repeat(mock.PullRequestURL+"\n", 3) + mock.IssueURL + "\n"
		assert.Equal(t, "output", r.Stdout, want)
		assert.Contains(t, "mutations", api.Mutations(),
			"createPullRequest updatePullRequest", "addLabelsToLabelable", "createIssue")
		assert.Equal(t, "logins", s.Logins(), "api.github.com Authorization: token "+realValue)
	})
}

func TestSecretOfGit(t *testing.T) {
	rig.Need(t, "git")
	rig.Need(t, "gh")
	// The second push is over 1 MB, so git streams it. Over HTTP/2, git 2.39 with curl 7.88
	// now and then hangs on such a push, waiting on its own pipe.
	const cloneAndPush = `
		git clone --quiet https://github.com/acme/site
		cd site
		cat README
		git push origin HEAD:autopilot/story
		head -c 2000000 /dev/urandom > large
		git add large
		git -c user.name=test -c user.email=test@origin.test commit --quiet --message Second
		git -c http.version=HTTP/1.1 push origin HEAD:autopilot/story`
	for _, login := range []struct{ name, setting, scheme string }{
		{"gh as the helper", `credential.helper '!gh auth git-credential'`, "Basic"},
		{
			"a helper with its own user name",
			`credential.helper '!f() { echo username=scout; echo "password=$GH_TOKEN"; }; f'`,
			"Basic",
		},
		{
			"extraheader",
			`http.https://github.com/.extraheader ` +
				`"AUTHORIZATION: basic $(printf "x-access-token:$GH_TOKEN" | base64 -w0)"`,
			"basic",
		},
	} {
		test := func(t *testing.T, c command) {
			server := mock.NewGit(t)
			s := newAccount(t, map[string]http.Handler{"github.com": server}, "GH_TOKEN")

			r := s.client(t, c, "git config --global "+login.setting+cloneAndPush)

			assert.Equal(t, "the cloned file", r.Stdout, rig.Greeting)
			assert.Equal(t, "refs", server.Refs(t), "refs/heads/autopilot/story refs/heads/main")
			assert.Equal(t, "logins", s.Logins(), "github.com Authorization: "+login.scheme+" "+realLogin)
			const user = "eC1hY2Nlc3MtdG9rZW46" // x-access-token, and the colon
			assert.Contains(t, "git's messages", r.Stderr, "pushed with "+login.scheme+" "+user+maskedValue)
		}
		t.Run(login.name, func(t *testing.T) { underBoth(t, test) })
	}
}

func TestSecretInAGitURL(t *testing.T) {
	rig.Need(t, "git")
	underBoth(t, func(t *testing.T, c command) {
		s := newAccount(t, map[string]http.Handler{"github.com": mock.NewGit(t)}, "GH_TOKEN")

		r := s.client(t, c, `git ls-remote "https://$GH_TOKEN@github.com/acme/site"`)

		assert.Contains(t, "the refs", r.Stdout, "refs/heads/main")
		login := base64.StdEncoding.EncodeToString([]byte(realValue + ":"))
		assert.Equal(t, "logins", s.Logins(), "github.com Authorization: Basic "+login)
	})
}

func TestSecretOfNpm(t *testing.T) {
	rig.Need(t, "npm")
	underBoth(t, func(t *testing.T, c command) {
		s := newAccount(t, map[string]http.Handler{"registry.test": mock.NewRegistry(t)}, "NPM_TOKEN")
		rig.Put(t, s.work+"/.npmrc",
			"registry=https://registry.test/\n//registry.test/:_authToken=${NPM_TOKEN}\n")

		r := s.client(t, c, "npm whoami\nnpm install --silent --prefix . @acme/ui")

		assert.Equal(t, "the user's name", r.Stdout, maskedValue+"\n")
		installed := rig.ReadFile(t, s.work+"/node_modules/@acme/ui/package.json")
		assert.Equal(t, "the installed file", installed, mock.Manifest)
		assert.Equal(t, "logins", s.Logins(), "registry.test Authorization: Bearer "+realValue)
	})
}
