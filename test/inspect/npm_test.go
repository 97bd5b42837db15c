package inspect

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// npmRegistry serves the one package @acme/ui.
func npmRegistry(t *testing.T) http.HandlerFunc {
	t.Helper()
	tarball := mock.PackManifest(t)
	const index = `{"name": "@acme/ui", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {
		"name": "@acme/ui", "version": "1.0.0",
		"dist": {"tarball": "https://%s/@acme/ui/-/ui-1.0.0.tgz"}}}}`
	return func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/@acme/ui":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, index, r.Host)
		case "/@acme/ui/-/ui-1.0.0.tgz":
			_, _ = w.Write(tarball)
		default:
			http.NotFound(w, r)
		}
	}
}

func TestNpmInstallsFromOneScopeOnly(t *testing.T) {
	t.Parallel()
	npm := rig.Need(t, "npm")
	s := rig.NewSite(t, npmRegistry(t))
	p := serve(t, s, allow(s, readOnly+`, paths: ["/@acme/**"]`))
	project := filepath.Dir(rig.WriteFile(t, "package.json", "{}"))
	install := func(name string) rig.Result {
		args := []string{
			"install", "--registry", s.URL("/"), "--no-audit", "--no-update-notifier", name,
		}
		return rig.Run(t, rig.Cmd{Path: npm, Args: args, Dir: project, Env: p.ClientEnv(p.CAFile)})
	}

	assert.Equal(t, "exit status", install("@acme/ui").Code, 0)
	installed := filepath.Join(project, "node_modules", "@acme", "ui", "package.json")
	assert.Equal(t, "installed file", rig.ReadFile(t, installed), mock.Manifest)
	assert.Contains(t, "the origin's requests", seen(s), "GET /@acme%2fui")

	assert.Contains(t, "error", install("@other/ui").Stderr, "403")
	assert.Equal(t, "refused path", p.Await(t, "request deny "+badPath).Path, "/@other%2fui")
	assert.Lacks(t, "the origin's requests", seen(s), "other")
}
