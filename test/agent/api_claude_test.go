//go:build linux

package agent

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const smallPDF = `%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 72 72]>> endobj
trailer <</Root 1 0 R>>
%%EOF
`

func smallPNG(t *testing.T) string {
	t.Helper()
	var file bytes.Buffer
	assert.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 16, 16))))
	return file.String()
}

// newScoutAccount has Claude Code, its model, and openai.com, which is one of the sources.
func newScoutAccount(t *testing.T, api *mock.Anthropic, secrets ...string) *exampleAccount {
	t.Helper()
	model := http.NewServeMux()
	model.Handle("/", mock.RequireLogin(realValue, api))
	model.Handle(mock.PreflightPath, api)
	model.Handle("/api/hello", api)
	source := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, rig.Greeting) // the client may have left
	})
	mocks := map[string]http.Handler{"api.anthropic.com": model, "platform.claude.com": api, "openai.com": source}
	s := newExampleAccount(t, mocks, secrets...)
	s.addClaude(t)
	return s
}

func TestAPIAdmitsClaudeCode(t *testing.T) {
	rig.InstallClaude(t)
	for _, secrets := range [][]string{
		{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"},
		{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"},
	} {
		t.Run(secrets[0], func(t *testing.T) {
			if rig.InNamespace(t, "fetchgate") {
				testWholeTask(t, secrets)
			}
		})
	}
}

func testWholeTask(t *testing.T, secrets []string) {
	api := &mock.Anthropic{}
	s := newScoutAccount(t, api, secrets...)
	picture := rig.Put(t, s.work+"/chart.png", smallPNG(t))
	paper := rig.Put(t, s.work+"/paper.pdf", smallPDF)
	// A tool's input may look like a server tool, and is still only data.
	const idea = `{"type":"web_search_20250305","source":{"type":"url"}}`
	api.Calls = []mock.ToolCall{
		mock.WebFetch("https://openai.com/news/"),
		{Name: "Read", Input: map[string]string{"file_path": picture}},
		{Name: "Read", Input: map[string]string{"file_path": paper}},
		{Name: "Write", Input: map[string]string{"file_path": s.work + "/ideas", "content": idea}},
		{Name: "Bash", Input: map[string]string{"command": "tr a-z A-Z < ideas"}},
	}

	o := s.runAs(t, "wire-scout", `claude -p "Find a story." --allowedTools WebFetch,Read,Write,Bash`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "refusals", o.refused, "")
	assert.Equal(t, "operations", o.allowed, "")
	assert.Equal(t, "the answer", o.Stdout, mock.LastWords+" "+maskedValue+"\n")
	assert.Contains(t, "routes", api.Routes(), "GET "+mock.PreflightPath)
	assert.Contains(t, "the page", api.Result(0), strings.TrimSpace(rig.Greeting))
	assert.Contains(t, "the image", api.Result(1), `"type":"image"`, `"type":"base64"`)
	encodedPDF := base64.StdEncoding.EncodeToString([]byte(smallPDF))
	assert.Contains(t, "the PDF", api.Result(2), `"type":"document"`, encodedPDF)
	assert.Equal(t, "the written file", rig.ReadFile(t, s.work+"/ideas"), idea)
	assert.Contains(t, "the command's output", api.Result(4), "WEB_SEARCH_20250305")
	assert.Lacks(t, "the log", o.log, "Find a story", "web_search", realValue)
}

// withModelKeys adds keys to the model's entry in configs/pipeline.yml.
func withModelKeys(policy, keys string) string {
	return strings.Replace(policy, "- api.anthropic.com", "- {host: api.anthropic.com, api: anthropic"+keys+"}", 1)
}

// search has Claude Code call WebSearch, with more keys in the model's entry.
func search(t *testing.T, keys string) (*mock.Anthropic, outcome) {
	t.Helper()
	call := mock.ToolCall{Name: "WebSearch", Input: map[string]string{"query": "wind tunnels"}}
	api := &mock.Anthropic{Calls: []mock.ToolCall{call}}
	s := newScoutAccount(t, api, "ANTHROPIC_API_KEY")
	s.policy = withModelKeys(s.policy, keys)

	o := s.runAs(t, "wire-scout", `claude -p "Find a story." --allowedTools WebSearch`)

	assert.Contains(t, "the answer", o.Stdout, mock.LastWords)
	assert.Lacks(t, "the log", o.log, "wind tunnels")
	return api, o
}

func TestAPIRefusesWebSearch(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api, o := search(t, "")

	assert.Equal(t, "exit status", o.Code, 3)
	assert.Equal(t, "searches", api.Searches(), 0)
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed web_search_20250305")
	assert.Contains(t, "what the model is told", api.Result(0), "permit", "web_search_20250305")
	assert.Contains(t, "the summary", o.Stderr, "operation_not_allowed api.anthropic.com")
}

func TestAPIPermitsWebSearch(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	api, o := search(t, `, permit: ["web_search_*"]`)

	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "searches", api.Searches(), 1)
	assert.Equal(t, "operations", o.allowed, "web_search_20250305")
	assert.Contains(t, "what the model is told", api.Result(0), mock.SearchResult)
}
