package traffic

import (
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	pythonGet = `import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
sys.stdout.write(urllib.request.urlopen(sys.argv[1], context=context).read().decode())`

	// Left to find the proxy itself, Net::HTTP would ask the system's DNS first.
	rubyGet = `require "net/http"
url, proxy = URI(ARGV[0]), URI(ENV["HTTPS_PROXY"])
print Net::HTTP.start(url.host, url.port, proxy.host, proxy.port, use_ssl: true) { |h| h.get(url.path).body }`
)

func TestRealClients(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		program string
		args    []string
		refusal string // what the user sees of it
	}{
		{"curl", []string{"-sSf"}, "403"},
		{"wget", []string{"--no-config", "--tries=1", "-O-"}, "not_allowlisted"},
		{"python3", []string{"-c", pythonGet}, "not_allowlisted"},
		{"ruby", []string{"-e", rubyGet}, "not_allowlisted"},
	} {
		t.Run(tt.program, func(t *testing.T) {
			t.Parallel()
			program := rig.Need(t, tt.program)
			s := rig.NewSite(t, nil)
			p := s.Serve(t)
			if tt.program == "wget" {
				tt.args = append(tt.args, "--ca-certificate="+s.CA.File)
			}
			fetch := func(url string) rig.Result {
				return rig.Run(
					t,
					rig.Cmd{Path: program, Args: append(tt.args, url), Env: p.ClientEnv(s.CA.File)},
				)
			}

			allowed := fetch(s.URL("/"))
			assert.Equal(t, "exit status", allowed.Code, 0)
			assert.Equal(t, "page", allowed.Stdout, rig.Greeting)
			p.Await(t, "close")

			refused := fetch("https://" + s.At("unlisted.test") + "/")
			assert.Equal(t, "failed", refused.Code != 0, true)
			assert.Contains(t, "error", refused.Stderr, tt.refusal)
			p.WantLog(t, "connect allow", "close", "connect deny not_allowlisted")
		})
	}
}

func TestGoClient(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t)
	client := p.Client(s.CA)
	client.Transport.(*http.Transport).ForceAttemptHTTP2 = true

	response, err := client.Get(s.URL("/"))
	assert.Must(t, err)
	page, err := io.ReadAll(response.Body)
	assert.Must(t, err)
	response.Body.Close()
	assert.Equal(t, "page", string(page), rig.Greeting)
	assert.Equal(t, "protocol", response.Proto, "HTTP/2.0")
	client.CloseIdleConnections()
	p.Await(t, "close")

	_, err = client.Get("https://unlisted.test/")
	if err == nil {
		t.Fatal("an unlisted host was fetched")
	}
	assert.Contains(t, "error", err.Error(), "Blocked by fetchgate: not_allowlisted")
	p.WantLog(t, "connect allow", "close", "connect deny not_allowlisted")
}

func TestGitClone(t *testing.T) {
	t.Parallel()
	git := rig.Need(t, "git")
	root := t.TempDir()
	repo := filepath.Join(root, "repo")
	assert.Must(t, os.Mkdir(repo, 0o700))
	assert.Must(t, os.WriteFile(filepath.Join(repo, "README"), []byte(rig.Greeting), 0o600))
	for _, args := range [][]string{
		{"init"},
		{"add", "README"},
		{"-c", "user.name=test", "-c", "user.email=test@origin.test", "commit", "-m", "Add a file"},
	} {
		assert.Equal(
			t,
			"exit status",
			rig.Run(t, rig.Cmd{Path: git, Args: args, Dir: repo}).Code,
			0,
		)
	}
	backend := &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	s := rig.NewSite(t, backend.ServeHTTP)
	p := s.Serve(t)
	clone := func(url, dir string) rig.Result {
		return rig.Run(
			t,
			rig.Cmd{
				Path: git,
				Args: []string{"clone", url, dir},
				Dir:  root,
				Env:  p.ClientEnv(s.CA.File),
			},
		)
	}

	assert.Equal(t, "exit status", clone(s.URL("/repo/.git"), "copy").Code, 0)
	assert.Equal(
		t,
		"cloned file",
		rig.ReadFile(t, filepath.Join(root, "copy", "README")),
		rig.Greeting,
	)
	assert.Equal(t, "host", p.Await(t, "connect allow").Host, rig.Host)

	refused := clone("https://unlisted.test/repo.git", "refused")
	assert.Equal(t, "failed", refused.Code != 0, true)
	assert.Contains(t, "error", refused.Stderr, "403")
	assert.Equal(t, "host", p.Await(t, "connect deny not_allowlisted").Host, "unlisted.test")
}
