package serve

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const unreadNotice = "without --ca-dir, requests are not read"

func TestWithoutACATheProxyVariableIsEnough(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t)
	posted := rig.Run(t, rig.Cmd{
		Path: rig.Need(t, "curl"),
		// The origin may answer before the body comes, which this curl takes for an error over HTTP/2.
		Args: []string{"-sS", "--http1.1", "--cacert", s.CA.File, "--data", "anything", s.URL("/")},
		Env:  []string{"HTTPS_PROXY=" + p.URL()},
	})
	assert.Equal(t, "curl", posted, rig.Result{Stdout: rig.Greeting})
	assert.Contains(t, "the notice", p.Stderr(), "upload or push to origin.test;", "ca init")

	p.Reload(t, s.Policy()+s.Entry("other.test"), rig.Reloaded)
	assert.Equal(t, "notices", strings.Count(p.Stderr(), unreadNotice), 1)
}

func TestNoticeWaitsForAHostThatIsOpen(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, rig.Options{Policy: "version: 1\nallow: [{host: a.test, inspect: false}]\n"})
	assert.Lacks(t, "the messages", p.Stderr(), unreadNotice)
	p.Reload(t, "version: 1\nallow: [a.test, b.test, c.test, d.test, e.test]\n", rig.Reloaded)
	assert.Contains(t, "the messages", p.Stderr(), unreadNotice, "a.test, b.test, c.test and 2 more")
}

func TestClientThatDistrustsTheCAIsExplained(t *testing.T) {
	t.Parallel()
	const explanation = "broke off TLS with origin.test"
	s := rig.NewSite(t, nil)
	o := s.Options()
	o.CADir = rig.NewCADir(t)
	p := rig.Serve(t, o)
	for range 3 {
		got := rig.Run(t, rig.Cmd{
			Path: rig.Need(t, "curl"),
			Args: []string{"-sS", "--cacert", s.CA.File, s.URL("/")},
			Env:  []string{"HTTPS_PROXY=" + p.URL()},
		})
		assert.Equal(t, "curl's status", got.Code, 60)
	}
	p.AwaitStderr(t, explanation, 1)
	p.Stop(t)
	assert.Contains(t, "the message", p.Stderr(), "every host is inspected", p.CAFile, "inspect: false")
	assert.Equal(t, "messages", strings.Count(p.Stderr(), explanation), 1)
	assert.Lacks(t, "the messages", p.Stderr(), unreadNotice)
}
