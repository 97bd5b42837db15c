package inspect

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// Each client prints the body of the answer, whatever its status.
const (
	pythonGet = `import ssl, sys, urllib.request, urllib.error
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
try:
    answer = urllib.request.urlopen(sys.argv[1], context=context)
except urllib.error.HTTPError as refusal:
    answer = refusal
sys.stdout.write(answer.read().decode())`

	// Left to find the proxy itself, Net::HTTP would ask the system's DNS first.
	rubyGet = `require "net/http"
url, proxy = URI(ARGV[0]), URI(ENV["HTTPS_PROXY"])
print Net::HTTP.start(url.host, url.port, proxy.host, proxy.port, proxy.user, proxy.password, use_ssl: true) { |h| h.get(url.path).body }`

	nodeGet = `fetch(process.argv[1]).then(r => r.text()).then(text => process.stdout.write(text))`

	goClientArg = "-fetch" // makes the test binary a client
)

func goClient(url string) int {
	resp, err := http.Get(url)
	if err == nil {
		_, err = io.Copy(os.Stdout, resp.Body)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// need finds a client. Before 24, Node's fetch would go round the proxy.
func need(t *testing.T, program string) string {
	t.Helper()
	if program == "go" {
		self, err := os.Executable()
		assert.Must(t, err)
		return self
	}
	path := rig.Need(t, program)
	if program == "node" {
		var major int
		version := rig.Run(t, rig.Cmd{Path: path, Args: []string{"--version"}}).Stdout
		if _, err := fmt.Sscanf(version, "v%d", &major); err != nil || major < 24 {
			rig.Unavailable(t, "node 24 is not installed, only "+strings.TrimSpace(version))
		}
	}
	return path
}

func TestRealClients(t *testing.T) {
	t.Parallel()
	for name, argv := range map[string][]string{
		"curl":    {"curl", "-sS", "--http1.1"},
		"curl h2": {"curl", "-sS", "--http2"},
		"python":  {"python3", "-c", pythonGet},
		"ruby":    {"ruby", "-e", rubyGet},
		"node":    {"node", "-e", nodeGet},
		"go":      {"go", goClientArg},
	} {
		for _, command := range []string{"serve", "run"} {
			t.Run(name+" under "+command, func(t *testing.T) {
				t.Parallel()
				program := need(t, argv[0])
				s := rig.NewSite(t, nil)
				policy := "version: 1\n" + roles("allow: ["+entry(s, readOnly+", paths: [/ok]")+"]", "")
				start := func(args []string) rig.Result {
					return run(t, s, policy, nil, append([]string{"--role", "scout", "--", program}, args...)...)
				}
				if command == "serve" {
					p := serve(t, s, policy).As("scout")
					env := p.ClientEnv(p.CAFile)
					start = func(args []string) rig.Result { return rig.Run(t, rig.Cmd{Path: program, Args: args, Env: env}) }
				}
				fetch := func(path string) string {
					return start(append(append([]string{}, argv[1:]...), s.URL(path))).Stdout
				}
				assert.Equal(t, "page", fetch("/ok"), rig.Greeting)
				assert.Contains(t, "refusal", fetch("/admin"), badPath, "a retry will not help")
				assert.Equal(t, "at the origin", seen(s), "GET /ok")
			})
		}
	}
}

func TestGitClonesButCannotPush(t *testing.T) {
	t.Parallel()
	git, root := rig.Need(t, "git"), t.TempDir()
	assert.Must(t, os.Mkdir(filepath.Join(root, "repo"), 0o700))
	assert.Must(t, os.WriteFile(filepath.Join(root, "repo", "README"), []byte(rig.Greeting), 0o600))
	for _, args := range []string{"init", "config http.receivepack true", "add README", "-c user.name=test -c user.email=test@origin.test commit -m First"} {
		assert.Equal(t, args, rig.Run(t, rig.Cmd{Path: git, Args: strings.Fields(args), Dir: filepath.Join(root, "repo")}).Code, 0)
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
	s := rig.NewSite(t, backend.ServeHTTP)
	policy := allow(s, readOnly, "methods: [POST], paths: [/repo/.git/git-upload-pack]") + roles("", "")
	p := serve(t, s, policy).As("factory")
	inRoot := func(args ...string) rig.Result {
		return rig.Run(t, rig.Cmd{Path: git, Args: args, Dir: root, Env: p.ClientEnv(p.CAFile)})
	}

	assert.Equal(t, "exit status", inRoot("clone", s.URL("/repo/.git"), "copy").Code, 0)
	assert.Equal(t, "cloned file", rig.ReadFile(t, filepath.Join(root, "copy", "README")), rig.Greeting)
	assert.Equal(t, "the connection that logged in", p.Await(t, "connect allow").Client, p.Await(t, "connect deny auth_required").Client)

	assert.Contains(t, "error", inRoot("-C", "copy", "push", "origin", "HEAD:refs/heads/new").Stderr, "403")
	assert.Equal(t, "path", p.Await(t, "request deny "+badPath).Path, "/repo/.git/git-receive-pack")
	assert.Lacks(t, "the origin's requests", seen(s), "POST /repo/.git/git-receive-pack")

	assert.Equal(t, "exit status under run", run(t, s, policy, nil, "--", git, "clone", s.URL("/repo/.git"), filepath.Join(root, "second")).Code, 0)
}
