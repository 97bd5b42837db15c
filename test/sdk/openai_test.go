//go:build linux

package sdk

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func installOpenAI(t *testing.T) string {
	t.Helper()
	return rig.Install(t, "openai@7.82.1", typescript)
}

func TestAPIJudgesOpenAIsSDK(t *testing.T) {
	libraries := installOpenAI(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	weigh := mock.ToolCall{Name: "weigh", Input: map[string]string{"bird": "plover"}}
	api := mock.RequireLogin(realValue, &mock.OpenAI{Calls: []mock.ToolCall{weigh}})
	p := newProject(t, libraries, map[string]http.Handler{"api.openai.com": api, "eu.api.openai.com": api})
	p.env = []string{"OPENAI_API_KEY=" + realValue}
	p.flags = []string{"--allow", "api.openai.com,eu.api.openai.com"}

	o := p.node(t, "openai-calls.mjs", "harmless")
	assert.Equal(t, "status, with "+o.Stderr, o.Code, 0)
	assert.Equal(t, "answers", strings.Count(o.Stdout, mock.LastWords), 4)
	assert.Equal(t, "the tool's results", strings.Count(o.received, "60 grams"), 4)
	assert.Contains(t, "at the origin", o.received, `"stream":true`, `"encrypted_content"`, "data:image/png",
		"GET /v1/models", "/compact", "/input_tokens", "?beta=true", "/v1/embeddings", "Bonjour")

	// The SDK retries by default, and each try would be one more refusal.
	const denied = "BadRequestError 400 invalid_request_error "
	o = p.node(t, "openai-calls.mjs", "reaching")
	wants := []string{
		`permit: ["web_search"]`, `"image_url"`, `permit: ["previous_response_id"]`, "not a route",
		`permit: ["gpt-4o-search-preview"]`, `permit: ["project.proj_ours"]`, "project.proj_theirs", "credential",
	}
	lines := strings.Split(strings.TrimSpace(o.Stdout), "\n")
	if len(lines) != len(wants) {
		t.Fatalf("got %+v", o.Result)
	}
	for i, want := range wants {
		assert.Contains(t, "the SDK's error", lines[i], denied, want)
	}
	assert.Equal(t, "refusals", strings.Count(rig.ReadFile(t, o.logFile), `"decision":"deny"`), len(wants))
	assert.Equal(t, "at the origin", o.received, "")

	p.policy = `{version: 1, allow: [{host: api.openai.com, api: openai, permit: [web_search, project.proj_ours]}]}`
	p.flags = nil
	o = p.node(t, "openai-calls.mjs", "reaching")
	assert.Equal(t, "operations", o.allowed, "web_search project.proj_ours")
	assert.Equal(t, "calls that passed", strings.Count(o.Stdout, "passed\n"), 2)
	assert.Equal(t, "requests at the origin", strings.Count(o.received, "\n"), 2)
	assert.Contains(t, "at the origin", o.received, "web_search")
	assert.Lacks(t, "at the origin", o.received, "birds.test")
}
