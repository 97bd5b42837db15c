package run

import (
	"fmt"
	"net/http/cgi"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// No client is told of the proxy. The test's CA is all that they are given.
func TestClients(t *testing.T) {
	t.Parallel()
	for program, args := range map[string][]string{
		"curl":    {"-sSf"},
		"python3": {"-c", `import sys, urllib.request; sys.stdout.write(urllib.request.urlopen(sys.argv[1]).read().decode())`},
		"ruby":    {"-rnet/http", "-e", `print Net::HTTP.get(URI(ARGV[0]))`},
		"node":    {"-e", `fetch(process.argv[1]).then(r => r.text()).then(s => process.stdout.write(s))`},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t)
			path := s.need(program)
			if program == "node" {
				var major int
				if _, _ = fmt.Sscanf(s.bare(path, "--version").Stdout, "v%d", &major); major < 24 {
					rig.Unavailable(t, "Node 24 is not on PATH")
				}
			}
			resolvConf := s.write("resolv.conf", "nameserver 127.0.0.1\n", 0o600)
			fetch := func(url string) rig.Result {
				return s.bare(s.withOwnResolver(resolvConf, append(append(s.wrap("--", path), args...), url)...)...)
			}
			allowed := fetch(s.URL("/"))
			assert.Equal(t, "exit status", allowed.Code, 0)
			assert.Equal(t, "page", allowed.Stdout, rig.Greeting)

			refused := fetch("https://unlisted.test/")
			assert.Equal(t, "failed", refused.Code != 0, true)
			assert.Contains(t, "summary", refused.Stderr, "deny not_allowlisted unlisted.test")
		})
	}
}

func TestGit(t *testing.T) {
	t.Parallel()
	git, root := rig.Need(t, "git"), t.TempDir()
	assert.Equal(t, "exit status", rig.Run(t, rig.Cmd{Path: "/bin/sh", Dir: root, Args: []string{"-ec",
		`git init; echo text >README; git add README; git -c user.name=test -c user.email=test@origin.test commit -m Add`}}).Code, 0)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"}}
	s := workspaceAt(t, rig.NewSite(t, backend.ServeHTTP))
	prints(t, s.run("--write", ".", "--", s.need("git"), "clone", "-q", s.URL("/.git"), "copy"), "")
	assert.Equal(t, "cloned file", rig.ReadFile(t, s.path("copy/README")), "text\n")
}

func TestProxyVariablesAreReplaced(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	for name := range strings.FieldsSeq(`HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy NO_PROXY no_proxy Https_Proxy
		ftp_proxy npm_config_proxy npm_config_noproxy npm_config_https_proxy PIP_PROXY YARN_PROXY CARGO_HTTP_PROXY NODE_USE_ENV_PROXY`) {
		s.env = append(s.env, name+"=inherited")
	}
	s.env = append(s.env, "GOPROXY=off", "OTHER=a=b c", "JAVA_TOOL_OPTIONS=-Xmx64m")
	text := s.run("--env", "OTHER", "--", "env").Stdout
	assert.Equal(t, "an inherited value is left", strings.Contains(text, "inherited"), false)
	env := settings(text)
	port, ok := strings.CutPrefix(env["https_proxy"], "http://127.0.0.1:")
	assert.Equal(t, "the proxy is on loopback", ok, true)
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"} {
		assert.Equal(t, name, env[name], env["https_proxy"])
	}
	for name, want := range map[string]string{
		"NO_PROXY": "localhost,127.0.0.1,::1,0.0.0.0,::", "no_proxy": env["NO_PROXY"],
		"NODE_USE_ENV_PROXY": "1", "GOPROXY": "off", "OTHER": "a=b c",
	} {
		assert.Equal(t, name, env[name], want)
	}
	assert.Contains(t, "JAVA_TOOL_OPTIONS", env["JAVA_TOOL_OPTIONS"], "-Xmx64m ", " -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort="+port+" ")
}

// The port is taken outside, so only a loopback of the command's own has it free.
func TestOwnLoopbackServer(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	outside := rig.NewCanary(t, "127.0.0.1:0", nil)
	prints(t, s.run("--", s.probe, "serve", outside.Addr, s.need("curl"), "-sS", "http://"+outside.Addr, fmt.Sprint("http://localhost:", outside.Port)), "own pageown page")
	outside.WantNoConnection(t)
}
