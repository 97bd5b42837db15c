//go:build linux

package sdk

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
)

// openAIReaching has the permit for each part of the SDK's types that needs one, by the pattern
// of its trail. A sample needs those of all that match. When a new SDK fails the test, judge what
// it added: list it here if it fetches or uses something stored, and in internal/protocol if not.
var openAIReaching = map[string]string{
	`^(previous_response_id|conversation|prompt|storage_routing|web_search_options|multi_agent)\b`: "$1",
	`^(background|background_options)\b`:                                           "$1",
	`^prompt_cache_options (comparison_response_id)$`:                              "$1",
	`^messages (audio)\b`:                                                          "$1",
	`^audio (voice) id$`:                                                           "$1",
	`\b(file_id|file_ids)( empty)?$`:                                               "$1",
	`\bcontainer_file_citation (container_id)$`:                                    "$1",
	`\s(image_url|file_url|audio_url)$`:                                            "$1",
	`\s(image_url) url$`:                                                           "$1",
	`\btype=(item_reference|skill_reference)\b`:                                    "$1",
	`^input type=reasoning id$`:                                                    "item_reference",
	`\btype=(container_auto|container_reference)\b`:                                "$1",
	`\bcode_interpreter container$`:                                                "container_reference",
	`\b(network_policy) type=allowlist\b`:                                          "$1",
	`\btype=(mcp|web_search\w*|file_search)\b`:                                     "$1",
	`\btype=(code_interpreter|image_generation)\b`:                                 "$1",
	`\btype=(programmatic_tool_calling|clock)\b`:                                   "$1",
	`^input type=(mcp_\w+|multi_agent_call\w*)\b`:                                  "$1",
	`^input type=(file_search_call|code_interpreter_call|image_generation_call)\b`: "$1",
}

// openAILeftOut matches the ways to send a parameter and ask for nothing.
var openAILeftOut = regexp.MustCompile(`^(\w+|messages audio) null$`)

// untyped matches the places where the SDK takes anything, and we only what its comments name.
var untyped = regexp.MustCompile(`^(tool_choice .* tools|context_management type|.* format type)$`)

// hostedTool matches the trail of a tool that the provider runs, unless the client is to.
var hostedTool = regexp.MustCompile(`(?:tools|definition) type=(shell|tool_search|video_read)\b( environment type=local)?`)

func TestAPIKnowsEveryTypeOfOpenAIsSDK(t *testing.T) {
	const (
		stable = "openai/resources/responses/responses.d.ts"
		beta   = "openai/resources/beta/responses/responses.d.ts"
		chat   = "openai/resources/chat/completions/completions.d.ts"
		// A program sends a reply's items back as they came.
		inInput = `{"input":[%s]}`
	)
	libraries := installOpenAI(t)
	headers := []string{"betas"}
	patterns := map[*regexp.Regexp]string{}
	for pattern, permit := range openAIReaching {
		patterns[regexp.MustCompile(pattern)] = permit
	}
	matched := map[*regexp.Regexp]bool{}
	for path, types := range map[string][]sdkType{
		"/v1/responses": {
			{File: stable, Name: "ResponseCreateParamsBase"},
			{File: stable, Name: "ResponseCompactParams"},
			{File: "openai/resources/responses/input-tokens.d.ts", Name: "InputTokenCountParams"},
			{File: stable, Name: "ResponseOutputItem", Trail: "input", Within: inInput},
			{File: beta, Name: "ResponseCreateParamsBase", Skip: headers},
			{File: beta, Name: "BetaResponseOutputItem", Trail: "input", Within: inInput},
		},
		"/v1/chat/completions": {
			{File: chat, Name: "ChatCompletionCreateParamsBase"},
			{File: chat, Name: "ChatCompletionMessage", Trail: "messages", Within: `{"messages":[%s]}`},
		},
		"/v1/embeddings": {{File: "openai/resources/embeddings.d.ts", Name: "EmbeddingCreateParams"}},
	} {
		route := protocol.Named("openai").Route(http.MethodPost, path)
		for _, s := range sampleTypes(t, libraries, types...) {
			if untyped.MatchString(s.trail) {
				continue
			}
			want := permitsOfValues(s)
			for pattern, permit := range patterns {
				for _, match := range pattern.FindAllStringSubmatchIndex(s.trail, -1) {
					if !openAILeftOut.MatchString(s.trail) {
						want = append(want, string(pattern.ExpandString(nil, permit, s.trail, match)))
						matched[pattern] = true
					}
				}
			}
			got, err := readBody(route, s.body)
			if err != nil || sortedWords(strings.Fields(got)) != sortedWords(want) {
				t.Errorf("%s\n%s\ngot %q, %v; want %q", s.trail, s.body, got, err, want)
			}
		}
	}
	for pattern := range patterns {
		assert.Equal(t, "the SDK has "+pattern.String(), matched[pattern], true)
	}
}

// searchingModel matches a call of a model that searches by itself.
var searchingModel = regexp.MustCompile(`^\{"model":"(gpt-4o(-mini)?-search-preview.*|o(3|4-mini)-deep-research.*)"`)

// permitsOfValues returns those that depend on a sample's value, which its trail lacks.
func permitsOfValues(s sample) []string {
	if model := searchingModel.FindStringSubmatch(s.body); model != nil {
		return []string{model[1]}
	}
	tool := hostedTool.FindStringSubmatch(s.trail)
	if tool != nil && tool[2] == "" && !strings.Contains(s.body, `"execution":"client"`) {
		return []string{tool[1]}
	}
	return nil
}

func sortedWords(words []string) string {
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}
