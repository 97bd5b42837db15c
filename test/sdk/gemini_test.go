//go:build linux

package sdk

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func installGemini(t *testing.T) string {
	t.Helper()
	return rig.Install(t, "@google/genai@3.12.0", typescript)
}

const geminiTypes = "@google/genai/dist/genai.d.ts"

// geminiReaching matches the trail of each part of the SDK's types that needs a permit. Its
// group is that permit. When a new SDK fails the test, judge what it added: list it here
// if it fetches or uses something stored, and in internal/protocol if it does not.
var geminiReaching = []*regexp.Regexp{
	regexp.MustCompile(`^(store|cachedContent)$`),
	regexp.MustCompile(`^tools (googleSearch|googleSearchRetrieval|urlContext|googleMaps|codeExecution|fileSearch|mcpServers)\b`),
	regexp.MustCompile(`\b(fileData)\b`),
	regexp.MustCompile(`\b(delivery)=URI$`),

	// Only Vertex AI takes these.
	regexp.MustCompile(`^tools (retrieval|enterpriseWebSearch|exaAiSearch|parallelAiSearch)\b`),
	regexp.MustCompile(`^generationConfig (routingConfig|modelSelectionConfig|audioTimestamp|modelArmorConfig)\b`),
	regexp.MustCompile(`^generationConfig responseFormat video (gcsUri)$`),
	regexp.MustCompile(`\bimageConfig (personGeneration|prominentPeople|outputMimeType|outputCompressionQuality|imageOutputOptions)\b`),
	regexp.MustCompile(`\bfunctionCall (partialArgs|willContinue)\b`),
	regexp.MustCompile(`\b(streamFunctionCallArguments)$`),
	regexp.MustCompile(`^safetySettings (method)$`),
}

// geminiLeftOut matches nothing, as the SDK's types have no null.
var geminiLeftOut = regexp.MustCompile(`^$`)

// geminiConfigSamples puts each key of a call's config where the SDK sends it.
func geminiConfigSamples(t *testing.T, libraries string) []sample {
	t.Helper()
	outsideGeneration := []string{
		"serviceTier", "safetySettings", "toolConfig", "labels", "cachedContent", "continuationToken",
		"store", "cacheControl",
	}
	notSent := []string{"httpOptions", "abortSignal", "automaticFunctionCalling", "automaticContinuation", "generationOutputConfig"}
	// The SDK turns these into a Content and Tools, which have their own samples.
	converted := []string{"systemInstruction", "tools"}

	samples := sampleTypes(t, libraries,
		sdkType{File: geminiTypes, Name: "GenerateContentConfig", Skip: slices.Concat(notSent, converted)})
	for i, s := range samples {
		if key, _, _ := strings.Cut(s.trail, " "); !slices.Contains(outsideGeneration, key) {
			samples[i] = sample{"generationConfig " + s.trail, `{"generationConfig":` + s.body + `}`}
		}
	}
	return samples
}

func TestAPIKnowsEveryTypeOfGooglesSDK(t *testing.T) {
	libraries := installGemini(t)
	samples := append(geminiConfigSamples(t, libraries), sampleTypes(t, libraries,
		sdkType{File: geminiTypes, Name: "Content", Trail: "contents", Within: `{"contents":[%s]}`},
		sdkType{File: geminiTypes, Name: "Tool", Trail: "tools", Within: `{"tools":[%s]}`},
		sdkType{File: geminiTypes, Name: "GenerationConfig", Trail: "generationConfig", Within: `{"generationConfig":%s}`})...)
	for i, s := range samples {
		// Any other address would need a second permit.
		samples[i].body = strings.Replace(s.body, `"fileUri":"text"`, `"fileUri":"files/text"`, 1)
		if strings.Contains(s.body, `"delivery":"URI"`) {
			samples[i].trail += "=URI"
		}
	}
	route := protocol.Named("gemini").Route(http.MethodPost, "/v1/models/gemini-x:generateContent")
	judgeSamples(t, route, samples, geminiReaching, geminiLeftOut)

	// The SDK does not export its lists of models and agents.
	declarations := rig.ReadFile(t, libraries+"/node_modules/"+geminiTypes)
	for list, needsPermit := range map[string]bool{"Model_2": false, "AgentOption": true} {
		line := regexp.MustCompile(`(?m)^declare type ` + list + ` = .*`).FindString(declarations)
		names := regexp.MustCompile(`"[^"]+"`).FindAllString(line, -1)
		assert.Equal(t, "the SDK has "+list, len(names) > 0, true)
		for _, name := range names {
			permits, err := readBody(route, `{"model":`+name+`}`)
			assert.Must(t, err)
			assert.Equal(t, name+" needs a permit", permits != "", needsPermit)
		}
	}
}

// googleError returns the message of an error that gemini-calls.mjs printed for a call. It must
// have Google's format, and the status for a lack of permission.
func googleError(t *testing.T, output, call string) string {
	t.Helper()
	_, printed, _ := strings.Cut("\n"+output, "\n"+call+": 403 ")
	var body struct {
		Error struct {
			Code            int
			Message, Status string
		}
	}
	if err := json.NewDecoder(strings.NewReader(printed)).Decode(&body); err != nil {
		t.Fatalf("%s: %v in\n%s", call, err, output)
	}
	assert.Equal(t, call+"'s error", fmt.Sprint(body.Error.Code, " ", body.Error.Status), "403 PERMISSION_DENIED")
	return body.Error.Message
}

func TestAPIJudgesGooglesSDK(t *testing.T) {
	libraries := installGemini(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	model := &mock.Gemini{Calls: []mock.ToolCall{{Name: "weigh", Input: map[string]string{}}}}
	p := newProject(t, libraries, map[string]http.Handler{mock.GeminiHost: model})
	p.env = []string{"GOOGLE_API_KEY=" + realValue}
	p.flags = []string{"--allow", mock.GeminiHost}

	o := p.node(t, "gemini-calls.mjs", "harmless", "streamWithTool")
	assert.Contains(t, "harmless calls", o.Stdout, "harmless: done\n", "streamWithTool: "+mock.LastWords+"|")
	assert.Equal(t, "their status", o.Code, 0)
	assert.Contains(t, "at the origin", o.received, "/models?pageSize=5", "/models/gemini-mock", ":countTokens",
		":batchEmbedContents", "/v1beta/models/", ":streamGenerateContent?alt=sse", "thoughtSignature", "60 grams")
	for _, request := range model.Requests() {
		assert.Equal(t, "the key of "+request.Route, request.Key, realValue)
	}

	permits := []struct{ call, operations string }{
		{"search", "googleSearch"},
		{"storedFile", "fileData"},
		{"urlContext", "urlContext"},
		{"webFile", "fileUri"},
		{"cache", "cachedContent"},
		{"project", "x-goog-user-project"},
		{"agent", "deep-research-preview-04-2026"},
	}
	calls := []string{"tuned", "upload", "interaction"}
	for _, permit := range permits {
		calls = append(calls, permit.call)
	}
	o = p.node(t, "gemini-calls.mjs", calls...)
	assert.Equal(t, "at the origin", o.received, "")
	for _, permit := range permits {
		assert.Contains(t, permit.call, googleError(t, o.Stdout, permit.call), "permit: [", permit.operations)
	}
	assert.Contains(t, "a tuned model", googleError(t, o.Stdout, "tuned"), "not a route of api: gemini")
	assert.Contains(t, "the other routes", o.Stdout, "upload: 403 ", "interaction: 403 ")
	refusals := slices.DeleteFunc(o.records, func(r rig.Record) bool { return r.Decision != "deny" })
	assert.Equal(t, "refusals", len(refusals), len(calls))

	p.policy = `{version: 1, allow: [{host: ` + mock.GeminiHost + `, api: gemini, permit: [googleSearch, fileData]}]}`
	p.flags = nil
	o = p.node(t, "gemini-calls.mjs", "search", "storedFile", "urlContext", "webFile")
	assert.Contains(t, "permitted calls", o.Stdout, "search: done\n", "storedFile: done\n")
	assert.Equal(t, "operations", o.allowed, "googleSearch fileData")
	assert.Contains(t, "at the origin", o.received, "googleSearch", "files/abc")
	assert.Lacks(t, "at the origin", o.received, "urlContext", "birds.test")
}

// Google's examples for curl have the key in the query, and snake_case in the body.
func TestAPIJudgesCurlsCallsToGemini(t *testing.T) {
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	model := &mock.Gemini{}
	p := newProject(t, "", map[string]http.Handler{mock.GeminiHost: model})
	p.env = []string{"GEMINI_API_KEY=" + realValue}
	p.flags = []string{"--allow", mock.GeminiHost}
	o := p.run(t, "sh", "-c", `
		url=https://`+mock.GeminiHost+`/v1beta/models/gemini-3.5-flash:streamGenerateContent
		call() { curl -so /dev/null -w '%{http_code} ' "$@"; }
		call "$url?alt=sse&key=$GEMINI_API_KEY" -d '{"system_instruction": {"parts": [{"text": "Be brief."}]}}'
		call "$url?key=$GEMINI_API_KEY" -d '{"tools": [{"url_context": {}}]}'
		call "$url?key=$GEMINI_API_KEY&cachedContent=abc" -d '{}'
		call "$url?key=another" -d '{}'
		call "$url?key=$GEMINI_API_KEY" -H 'X-HTTP-Method-Override: DELETE' -d '{}'
		call "${url%/*}?key=$GEMINI_API_KEY&%24httpHeaders=X-Goog-Api-Key:another"`)

	assert.Equal(t, "statuses", o.Stdout, "200 403 403 403 403 403 ")
	assert.Equal(t, "refusals", o.refused,
		"operation_not_allowed urlContext, operation_not_allowed, foreign_credential, operation_not_allowed")
	requests := model.Requests()
	if len(requests) != 1 {
		t.Fatalf("the origin got %+v", requests)
	}
	assert.Equal(t, "the key", requests[0].Key, realValue)
	assert.Contains(t, "the query", requests[0].Query, "alt=sse")
}
