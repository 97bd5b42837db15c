//go:build linux

package sdk

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func installAnthropic(t *testing.T) string {
	t.Helper()
	return rig.Install(t, "@anthropic-ai/sdk@1.25.0", typescript)
}

// anthropicReaching matches the trail of each part of the SDK's types that needs a permit. Its
// group is that permit. When a new SDK fails the test, judge what it added: list it here
// if it fetches or uses something stored, and in internal/protocol if it does not.
var anthropicReaching = []*regexp.Regexp{
	regexp.MustCompile(`^(container|thread|mcp_servers)\b`),
	regexp.MustCompile(`^(billing_policy)\b`), // It can have another party charged.
	regexp.MustCompile(`\b(?:tools|definition) type=((?:web_search|web_fetch|code_execution)_20\d+)`),
	regexp.MustCompile(`\b(?:tools|definition) type=(mcp_toolset)\b`),
	regexp.MustCompile(`\bsource type=(url|file)\b`),
	regexp.MustCompile(`\btype=(container_upload|code_execution_output|bash_code_execution_output)\b`),
	regexp.MustCompile(`\bcitations type=\w+ (file_id)$`),
}

// anthropicLeftOut matches the ways to send a parameter and ask for nothing.
var anthropicLeftOut = regexp.MustCompile(`^(\w+ null|mcp_servers empty)$`)

func TestAPIKnowsEveryTypeOfAnthropicsSDK(t *testing.T) {
	const (
		stable = "@anthropic-ai/sdk/resources/messages/messages.d.ts"
		beta   = "@anthropic-ai/sdk/resources/beta/messages/messages.d.ts"
		// A program sends a reply's blocks back as they came.
		inMessage = `{"messages":[{"content":[%s]}]}`
	)
	headers := []string{"betas", "user_profile_id", "workspace_id"}
	samples := sampleTypes(t, installAnthropic(t),
		sdkType{File: stable, Name: "MessageCreateParamsBase", Skip: headers},
		sdkType{File: stable, Name: "MessageCountTokensParams", Skip: headers},
		sdkType{File: stable, Name: "ContentBlock", Trail: "messages content", Within: inMessage},
		sdkType{File: beta, Name: "MessageCreateParamsBase", Skip: headers},
		sdkType{File: beta, Name: "MessageCountTokensParams", Skip: headers},
		sdkType{File: beta, Name: "BetaContentBlock", Trail: "messages content", Within: inMessage})
	route := protocol.Named("anthropic").Route(http.MethodPost, "/v1/messages")
	judgeSamples(t, route, samples, anthropicReaching, anthropicLeftOut)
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

// answerAnthropic gives the model's reply to each call of testdata/anthropic-calls.mjs. The SDK takes the
// same for a model, a list or a count.
func answerAnthropic(w http.ResponseWriter, r *http.Request) {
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
	libraries := installAnthropic(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api := mock.RequireLogin(realValue, http.HandlerFunc(answerAnthropic))
	p := newProject(t, libraries, map[string]http.Handler{"api.anthropic.com": api})
	p.env = []string{"ANTHROPIC_API_KEY=" + realValue}
	p.flags = []string{"--allow", "api.anthropic.com"}
	call := func(name string) outcome { return p.node(t, "anthropic-calls.mjs", name) }

	o := call("harmless")
	assert.Equal(t, "harmless calls", o.Stdout, "done\n")
	assert.Contains(t, "at the origin", o.received, "GET /v1/models/claude-4.5", "count_tokens",
		`"container":null`, `"mcp_servers":[]`, `"fallbacks"`, `"search_result"`, `"file_id":null`)

	o = call("threaded")
	assert.Contains(t, "toolRunner()", o.Stdout, "PermissionDeniedError", "thread: false")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed thread")
	assert.Equal(t, "at the origin", o.received, "")

	o = call("unthreaded")
	assert.Equal(t, "toolRunner() as the hint has it", o.Stdout, "done\n")
	assert.Contains(t, "at the origin", o.received, "60 grams")

	o = call("search")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed web_search_20250305")
	assert.Equal(t, "at the origin", o.received, "")

	p.policy = `{version: 1, allow: [{host: api.anthropic.com, api: anthropic, permit: ["web_search_*"]}]}`
	p.flags = nil
	o = call("search")
	assert.Equal(t, "a permitted search", o.Stdout, "done\n")
	assert.Equal(t, "operations", o.allowed, "web_search_20250305")
	assert.Contains(t, "at the origin", o.received, "server_tool_use", "web_search_result_location")
}
