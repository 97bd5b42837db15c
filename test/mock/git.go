package mock

import (
	"bytes"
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

// Repository is the one repository of [Git] and [GitHub].
const Repository = "acme/site"

// Git is a real git-http-backend. It serves [Repository], with or without ".git", whose
// branch main has a README with [rig.Greeting]. A push is told its Authorization header.
type Git struct {
	dir     string
	backend *cgi.Handler
}

// NewGit makes the repository.
func NewGit(t testing.TB) *Git {
	t.Helper()
	root := t.TempDir()
	g := &Git{dir: filepath.Join(root, Repository+".git")}
	g.backend = &cgi.Handler{
		Path: rig.Need(t, "git"),
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	work := filepath.Dir(rig.WriteFile(t, "README", rig.Greeting))
	runGit(t, work, "init", "--initial-branch=main")
	runGit(t, work, "add", "README")
	runGit(t, work, "-c", "user.name=test", "-c", "user.email=test@origin.test", "commit", "-mFirst")
	runGit(t, work, "clone", "--bare", "--config", "http.receivepack=true", ".", g.dir)

	const hook = "#!/bin/sh\necho \"pushed with $HTTP_AUTHORIZATION\"\n"
	assert.Must(t, os.WriteFile(filepath.Join(g.dir, "hooks", "post-receive"), []byte(hook), 0o755))
	return g
}

// Dir returns the folder of the bare repository, for a test to fill.
func (g *Git) Dir() string { return g.dir }

// Refs returns the names of the repository's refs, in order, with spaces between.
func (g *Git) Refs(t testing.TB) string {
	t.Helper()
	return strings.Join(strings.Fields(runGit(t, g.dir, "for-each-ref", "--format=%(refname)")), " ")
}

func (g *Git) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A large push is chunked, which CGI cannot pass on.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	whole := r.Clone(r.Context())
	whole.Body = io.NopCloser(bytes.NewReader(body))
	whole.ContentLength = int64(len(body))
	whole.TransferEncoding = nil
	g.backend.ServeHTTP(w, whole)
}

func runGit(t testing.TB, dir string, args ...string) string {
	t.Helper()
	r := rig.Run(t, rig.Cmd{Path: rig.Need(t, "git"), Args: args, Dir: dir})
	if r.Code != 0 {
		t.Fatalf("git %q: %s", args, r.Stderr)
	}
	return r.Stdout
}
