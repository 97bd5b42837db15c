package work

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestGoUnderSdkBuildsAndTests(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const module = "module kites.test/plover\n"
	d := newDesk(t, files{
		"/kites.test/plover/@v/list":        "v1.0.0\n",
		"/kites.test/plover/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"/kites.test/plover/@v/v1.0.0.mod":  module,
		"/kites.test/plover/@v/v1.0.0.zip": files{
			"kites.test/plover@v1.0.0/go.mod":    module,
			"kites.test/plover@v1.0.0/plover.go": "package plover\nconst Answer = 42\n",
		}.zip(t),
	}.ServeHTTP)
	d.transplant(prefixOf(t, "go"), "sdk/go1")
	d.setPath("sdk/go1/bin", "go/bin")
	// The caches lie where the command has no folder. Without optimising, the first build is quicker.
	d.env = append(d.env, "GOPATH=/data/go", "GOCACHE=/data/cache", "GOFLAGS=-gcflags=all=-N")
	d.do("checkout", `secret ~/.netrc ~/.config/go/env ~/go/src/other/main.go
		put .gitignore 'app
cache'
		put go.mod 'module app'
		put main.go 'package main; import "kites.test/plover"; func main() { println(plover.Answer) }'
		put main_test.go 'package main; import "testing"; func TestMainRuns(*testing.T) { main() }'
		git add .
		git commit -qm Add
		git -C ../worktree merge -q main`)
	commit := strings.TrimSpace(d.do("checkout", "git rev-parse HEAD"))

	// The second build gets a copy of what the first compiled, only to save time.
	const build = `run env GOPROXY="$SITE" GONOSUMDB=kites.test sh -ec '
		if [ -d cache ]; then cp -r cache/. "$GOCACHE"; fi
		go mod tidy
		go build
		go test -v -vet=off
		go version -m app
		cp -rT "$GOCACHE" cache'`
	assert.Contains(t, "output in the checkout", d.do("checkout", build+"; mv cache ../worktree"),
		"42\n", "PASS", "vcs.revision="+commit)
	linked := d.do("worktree", build)
	assert.Contains(t, "output in the worktree", linked, "42\n", "PASS")
	// Go 1.26 stamps nothing in a linked worktree, with or without fetchgate.
	if !strings.Contains(linked, "app: go1.26") {
		assert.Contains(t, "the stamp in the worktree", linked, "vcs.revision="+commit)
	}
	assert.Equal(t, "readable credentials", d.do("checkout", "secrets"), "")
}
