//go:build linux

package agent

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// newLibraryAccount has one host, and a script from testdata as calls.mjs.
func newLibraryAccount(t *testing.T, script, host string, api http.Handler, secret string) (*exampleAccount, *mock.Transcript) {
	t.Helper()
	received := &mock.Transcript{}
	mocks := map[string]http.Handler{host: mock.RequireLogin(realValue, received.Of(api))}
	s := newExampleAccount(t, mocks, secret)
	rig.Put(t, s.work+"/calls.mjs", rig.ReadFile(t, "testdata/"+script))
	assert.Must(t, os.Symlink(installLibraries(t)+"/node_modules", s.work+"/node_modules"))
	s.flags = " --read " + installLibraries(t)
	return s, received
}

func TestAPIJudgesApolloAndCurl(t *testing.T) {
	installLibraries(t)
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	s, received := newLibraryAccount(t, "apollo-calls.mjs", "api.github.com", &mock.GitHub{}, "GH_TOKEN")
	for command, sent := range map[string]string{
		"node calls.mjs FIELD": `"extensions":{"clientLibrary"`,
		`curl --oauth2-bearer $GH_TOKEN -d '{"query":"mutation{FIELD{id}}"}' https://api.github.com/graphql`: `{"query"`,
	} {
		o := s.runAs(t, factory, strings.Replace(command, "FIELD", "createPullRequest", 1))
		assert.Equal(t, "exit status", o.Code, 0)
		assert.Equal(t, "operations", o.allowed, "createPullRequest")
		assert.Contains(t, "at the origin", received.Take(), "application/json", "createPullRequest", sent)

		o = s.runAs(t, factory, strings.Replace(command, "FIELD", "mergePullRequest", 1))
		assert.Equal(t, "refusals", o.refused, "operation_not_allowed mergePullRequest")
		assert.Equal(t, "at the origin", received.Take(), "")
	}

	o := s.runAs(t, factory, "node calls.mjs createPullRequest persisted")
	assert.Contains(t, "a persisted query", o.Stdout, "turn off persisted queries")
	assert.Equal(t, "at the origin", received.Take(), "")
}
