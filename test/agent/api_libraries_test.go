//go:build linux

package agent

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A transcript keeps what an origin received.
type transcript struct {
	mu       sync.Mutex
	requests strings.Builder
}

func (tr *transcript) of(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part of it would fail the test
		tr.mu.Lock()
		fmt.Fprintln(&tr.requests, r.Method, r.URL, r.Header.Get("Content-Type"), string(body))
		tr.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	}
}

// take returns the requests since the last call, one a line.
func (tr *transcript) take() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	defer tr.requests.Reset()
	return tr.requests.String()
}

// newLibraryAccount has one host, and a script from testdata as calls.mjs.
func newLibraryAccount(t *testing.T, script, host string, api http.Handler, secret string) (*exampleAccount, *transcript) {
	t.Helper()
	received := &transcript{}
	mocks := map[string]http.Handler{host: mock.RequireLogin(realValue, received.of(api))}
	s := newExampleAccount(t, mocks, secret)
	rig.Put(t, s.work+"/calls.mjs", rig.ReadFile(t, "testdata/"+script))
	assert.Must(t, os.Symlink(installLibraries(t)+"/node_modules", s.work+"/node_modules"))
	s.flags = " --read " + installLibraries(t)
	return s, received
}

const (
	citedBlocks = `{"type":"text","text":"On the ground.","citations":[{"type":"content_block_location",
		"cited_text":"Plovers","document_index":0,"document_title":null,"file_id":null,
		"start_block_index":0,"end_block_index":1}]}`
	searchBlocks = `{"type":"server_tool_use","id":"s","name":"web_search","input":{"query":"plovers"},
		"caller":{"type":"direct"}},
		{"type":"web_search_tool_result","tool_use_id":"s","content":[{"type":"web_search_result",
		"url":"https://birds.test/","title":"Birds","encrypted_content":"e","page_age":null}]},
		{"type":"text","text":"On the ground.","citations":[{"type":"web_search_result_location",
		"url":"https://birds.test/","title":"Birds","cited_text":"Plovers","encrypted_index":"i"}]}`
	weighBlock = `{"type":"tool_use","id":"w","name":"weigh","input":{}}`
)

// answerSDK gives the model's reply to each call of testdata/sdk-calls.mjs. The SDK takes the
// same for a model, a list or a count.
func answerSDK(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	blocks := citedBlocks
	stopReason := "end_turn"
	switch {
	case bytes.Contains(body, []byte("web_search")):
		blocks = searchBlocks
	case bytes.Contains(body, []byte("weigh")) && !bytes.Contains(body, []byte("tool_result")):
		blocks = weighBlock
		stopReason = "tool_use"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"m","type":"message","role":"assistant","model":"mock","content":[%s],
		"stop_reason":%q,"usage":{"input_tokens":1,"output_tokens":1}}`, blocks, stopReason)
}

func TestAPIJudgesAnthropicsSDK(t *testing.T) {
	installLibraries(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api := http.HandlerFunc(answerSDK)
	s, received := newLibraryAccount(t, "sdk-calls.mjs", "api.anthropic.com", api, "ANTHROPIC_API_KEY")
	call := func(name string) outcome { return s.runAs(t, "wire-scout", "node calls.mjs "+name) }

	o := call("harmless")
	assert.Equal(t, "harmless calls", o.Stdout, "done\n")
	assert.Contains(t, "at the origin", received.take(), "GET /v1/models/claude-4.5", "count_tokens",
		`"container":null`, `"mcp_servers":[]`, `"fallbacks"`, `"search_result"`, `"file_id":null`)

	o = call("threaded")
	assert.Contains(t, "toolRunner()", o.Stdout, "PermissionDeniedError", "thread: false")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed thread")
	assert.Equal(t, "at the origin", received.take(), "")

	o = call("unthreaded")
	assert.Equal(t, "toolRunner() as the hint has it", o.Stdout, "done\n")
	assert.Contains(t, "at the origin", received.take(), "60 grams")

	o = call("search")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed web_search_20250305")
	assert.Equal(t, "at the origin", received.take(), "")

	s.policy = withModelKeys(s.policy, `, permit: ["web_search_*"]`)
	o = call("search")
	assert.Equal(t, "a permitted search", o.Stdout, "done\n")
	assert.Equal(t, "operations", o.allowed, "web_search_20250305")
	assert.Contains(t, "at the origin", received.take(), "server_tool_use", "web_search_result_location")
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
		assert.Contains(t, "at the origin", received.take(), "application/json", "createPullRequest", sent)

		o = s.runAs(t, factory, strings.Replace(command, "FIELD", "mergePullRequest", 1))
		assert.Equal(t, "refusals", o.refused, "operation_not_allowed mergePullRequest")
		assert.Equal(t, "at the origin", received.take(), "")
	}

	o := s.runAs(t, factory, "node calls.mjs createPullRequest persisted")
	assert.Contains(t, "a persisted query", o.Stdout, "turn off persisted queries")
	assert.Equal(t, "at the origin", received.take(), "")
}
