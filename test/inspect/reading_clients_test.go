package inspect

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// shell runs a script in a new folder, and stops at its first failure.
func shell(t *testing.T, script string, env ...string) rig.Result {
	t.Helper()
	env = append(env, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@origin.test")
	return rig.Run(t, rig.Cmd{Path: rig.Need(t, "sh"), Args: []string{"-ec", script}, Dir: t.TempDir(), Env: env})
}

func wantSuccess(t *testing.T, got rig.Result) {
	t.Helper()
	if got.Code != 0 {
		t.Fatalf("exit status %d: %s%s", got.Code, got.Stdout, got.Stderr)
	}
}

// addFiles gives a repository the branch name, which has n different files.
func addFiles(t *testing.T, repository *mock.Git, name string, n int) {
	t.Helper()
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter a <a@origin.test> 1 +0000\ndata 0\nfrom refs/heads/main^0\n", name)
	for i := range n {
		fmt.Fprintf(&stream, "M 644 inline %[1]d\ndata <<END\n%[1]d\nEND\n", i)
	}
	args := []string{"fast-import", "--quiet"}
	wantSuccess(t, rig.Run(t, rig.Cmd{Path: rig.Need(t, "git"), Args: args, Dir: repository.Dir(), Stdin: stream.String()}))
}

func TestGitFetchesThroughABareEntryAndCannotPush(t *testing.T) {
	t.Parallel()
	repository := mock.NewGit(t)
	addFiles(t, repository, "some", 40)   // git gzips a request for these,
	addFiles(t, repository, "many", 1400) // and sends one for these in chunks, after a probe.
	s := rig.NewSite(t, repository.ServeHTTP)
	p := serve(t, s, allow(s, bare))
	env := append(p.ClientEnv(p.CAFile), "URL="+s.URL("/"+mock.Repository+".git"), "BARE="+repository.Dir())
	wantSuccess(t, shell(t, `git -C $BARE config uploadpack.allowFilter true
		git -C $BARE config uploadpack.allowAnySHA1InWant true`, env...))
	refs := repository.Refs(t)

	t.Run("versions", func(t *testing.T) {
		for _, version := range []string{"0", "1", "2"} {
			t.Run(version, func(t *testing.T) {
				t.Parallel()
				got := shell(t, `git config --global protocol.version `+version+`
					git config --global http.postBuffer 65536
					git clone -q --depth 1 --filter blob:none --no-single-branch --no-checkout $URL site
					cd site
					git checkout -q some
					git fetch -q --unshallow
					git rev-list --objects --missing=print origin/many | sed -n 's/^?//p' |
						git -c fetch.negotiationAlgorithm=noop fetch -q --filter=blob:none --stdin origin
					git submodule -q add $URL inner
					cat 39 inner/README
					git commit -qm Next
					git push origin HEAD:refs/heads/new || true
					git remote set-url origin none # The file must be here already.
					git show origin/many:1399`, env...)
				wantSuccess(t, got)
				assert.Equal(t, "files", got.Stdout, "39\n"+rig.Greeting+"1399\n")
				assert.Contains(t, "the push", got.Stderr, "403")
			})
		}
	})

	assert.Equal(t, "refs", repository.Refs(t), refs)
	assert.Lacks(t, "at the origin", seen(s), "POST /acme/site.git/git-receive-pack")
	probes := 0
	for _, r := range s.Origin.Requests() {
		if r.ContentLength == int64(len("0000")) {
			probes++
		}
	}
	assert.Equal(t, "there were probes", probes >= 3, true)
	for _, r := range p.Stop(t) {
		if r.Decision == "deny" {
			assert.Equal(t, "refused", r.Path, "/acme/site.git/git-receive-pack")
			assert.Contains(t, "detail", r.Detail, "only reads", "--allow-write "+rig.Host, "methods: [POST]")
		}
	}
}

func TestLFSDownloadsThroughABareEntryAndCannotUpload(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	lfs := &mock.LFS{}
	api := lfs.Beside(mock.NewGit(t))
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, mock.StorageHost) {
			lfs.ServeStorage(w, r)
		} else {
			api(w, r)
		}
	}, rig.Host, mock.StorageHost)
	lfs.Storage = s.At(mock.StorageHost)
	p := serve(t, s, s.Policy(writable))
	env := append(p.ClientEnv(p.CAFile), "URL="+s.URL("/"+mock.Repository+".git"))
	const clone = "git lfs install --skip-repo >&2; git clone -q $URL .; git lfs track '*.bin' >&2\n"
	const add = "git add .; git commit -qm Film; git lfs push origin main >&2\n"
	wantSuccess(t, shell(t, clone+"echo first >film.bin\n"+add+"git push -q", env...))
	p.Reload(t, s.Policy(), rig.Reloaded)
	lfs.Calls()

	got := shell(t, clone+"git lfs pull; cat film.bin; echo second >film.bin\n"+add, env...)

	assert.Equal(t, "the file", got.Stdout, "first\n")
	assert.Equal(t, "the upload failed", got.Code != 0, true)
	assert.Equal(t, "calls", lfs.Calls(), "download")
	assert.Equal(t, "stored files", lfs.Stored(), 1)
	refusal := p.Await(t, "request deny "+badOperation)
	assert.Contains(t, "detail", refusal.Detail, "not a download", "--allow-write "+rig.Host)
}

func TestNpmAuditsThroughABareEntryAndCannotPublish(t *testing.T) {
	t.Parallel()
	rig.Need(t, "npm")
	const bulk = "/-/npm/v1/security/advisories/bulk"
	registry := npmRegistry(t)
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == bulk {
			fmt.Fprint(w, "{}")
		} else {
			registry(w, r)
		}
	})
	p := serve(t, s, allow(s, bare))
	project := filepath.Dir(rig.WriteFile(t, "package.json", `{"name": "app", "version": "1.0.0"}`))
	settings := fmt.Sprintf("registry=%s\n//%s/:_authToken=made-up\nupdate-notifier=false\n", s.URL("/"), s.Authority())
	assert.Must(t, os.WriteFile(filepath.Join(project, ".npmrc"), []byte(settings), 0o600))

	got := shell(t, "cd "+project+"; npm install @acme/ui; npm publish", p.ClientEnv(p.CAFile)...)

	assert.Contains(t, "the install", got.Stdout, "found 0 vulnerabilities")
	assert.Contains(t, "the publishing", got.Stderr, "403")
	assert.Contains(t, "at the origin", seen(s), "POST "+bulk)
	assert.Lacks(t, "at the origin", seen(s), "PUT")
	assert.Equal(t, "refused", p.Await(t, "request deny "+badMethod).Method, "PUT")
}

func TestCurlReadsThroughABareEntryAndCannotUpload(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, bare))

	got := shell(t, `echo data >file
		curl -sS -d @file $URL & curl -sS -T file $URL & curl -sS -F a=@file $URL & curl -sS -X GET -d @file $URL &
		curl -sS --http1.1 -H 'Connection: Upgrade' -H 'Upgrade: websocket' $URL & curl -sS "$URL?_method=PUT" &
		curl -sS $URL
		wait`, append(p.ClientEnv(p.CAFile), "URL="+s.URL("/a"))...)

	assert.Contains(t, "the page", got.Stdout, rig.Greeting)
	assert.Equal(t, "refusals", strings.Count(got.Stdout, "an entry without methods only reads"), 6)
	assert.Equal(t, "at the origin", seen(s), "GET /a")
}
