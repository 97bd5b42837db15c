//go:build linux

package agent

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestAPIJudgesGitLFS(t *testing.T) {
	rig.Need(t, "git-lfs")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	site := mock.NewGit(t)
	lfs := &mock.LFS{}
	s := newExampleAccount(t, map[string]http.Handler{
		"github.com":     mock.RequireLogin(realValue, lfs.Beside(site)),
		mock.StorageHost: http.HandlerFunc(lfs.ServeStorage),
	}, "GH_TOKEN")
	s.setup = gitSetup + "git lfs install --skip-repo\n"

	o := s.runAs(t, factory, `
		git clone --quiet https://github.com/acme/site
		cd site
		git lfs install
		git commit --quiet --allow-empty --message Second
		git push origin HEAD:autopilot/plain`)

	assert.Equal(t, "exit status without large files", o.Code, 0)
	assert.Equal(t, "calls without large files", lfs.Calls(), "verify")

	s.policy = strings.Replace(s.policy, "allow:\n",
		"allow:\n  - {host: "+mock.StorageHost+", methods: [GET, PUT]}\n", 1)
	o = s.runAs(t, factory, `
		cd site
		git lfs track '*.bin'
		echo large > film.bin
		git add .
		git commit --quiet --message Third
		git push origin HEAD:main`)

	assert.Equal(t, "exit status of a push to main", o.Code, 1)
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed refs/heads/main")
	assert.Equal(t, "calls of a push to main", lfs.Calls(), "verify")
	assert.Equal(t, "files of a push to main", lfs.Stored(), 0)

	o = s.runAs(t, factory, `
		git -C site push origin HEAD:autopilot/film
		git clone --quiet --branch autopilot/film https://github.com/acme/site copy`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "operations", o.allowed, "refs/heads/autopilot/film")
	assert.Equal(t, "calls", lfs.Calls(), "verify upload download")
	assert.Equal(t, "the cloned file", rig.ReadFile(t, s.work+"/copy/film.bin"), "large\n")
	assert.Equal(t, "refs", site.Refs(t),
		"refs/heads/autopilot/film refs/heads/autopilot/plain refs/heads/main")
}

func TestAPIJudgesJGit(t *testing.T) {
	rig.Slow(t)
	rig.Need(t, "jgit")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	site := mock.NewGit(t)
	var pushes, gzipped atomic.Int32
	counted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			pushes.Add(1)
		}
		if r.Header.Get("Content-Encoding") == "gzip" {
			gzipped.Add(1)
		}
		site.ServeHTTP(w, r)
	})
	mocks := map[string]http.Handler{"github.com": mock.RequireLogin(realValue, counted)}
	s := newExampleAccount(t, mocks, "GH_TOKEN")
	s.setup = gitSetup
	// Debian's launcher leaves these of its libraries off the class path.
	var jars []string
	for _, name := range []string{
		"org.eclipse.jgit.lfs", "org.eclipse.jgit.http.apache", "httpclient", "httpcore",
		"commons-logging", "commons-codec",
	} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	s.setup += "export JGIT_CLASSPATH=" + strings.Join(jars, ":") + "\n"
	s.setup += `echo "machine github.com login factory password $GH_TOKEN" > ~/.netrc` + "\n"
	const push = `cd site && JDK_JAVA_OPTIONS=-Duser.home=$HOME jgit push origin HEAD:refs/heads/`

	o := s.runAs(t, factory, `
		git clone --quiet https://github.com/acme/site
		git -C site commit --quiet --allow-empty --message Second
		`+push+"autopilot/story")

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "operations", o.allowed, "refs/heads/autopilot/story")

	o = s.runAs(t, factory, push+"main")

	assert.Equal(t, "refusals", o.refused, "operation_not_allowed refs/heads/main")
	assert.Equal(t, "refs", site.Refs(t), "refs/heads/autopilot/story refs/heads/main")
	assert.Equal(t, "pushes at the origin", pushes.Load(), 1)
	assert.Equal(t, "gzipped requests at the origin", gzipped.Load(), 0)

	// Without api the body goes on as it came, which shows that JGit does gzip such a push.
	s.policy = "version: 1\nsecrets: {GH_TOKEN: github.com}\nallow: [{host: github.com, methods: ['*']}]\n" +
		"roles: {" + factory + ": {token_env: FACTORY_TOKEN}}\n"
	o = s.runAs(t, factory, "git -C site commit --quiet --allow-empty --message Third\n"+push+"autopilot/story")

	assert.Equal(t, "exit status without api", o.Code, 0)
	assert.Equal(t, "gzipped requests without api", gzipped.Load(), 1)
}
