//go:build linux

package sdk

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func installMCP(t *testing.T) string {
	t.Helper()
	return rig.Install(t, "@modelcontextprotocol/sdk@1.32.3", typescript)
}

func TestAPIKnowsEveryMessageOfMCPsSDK(t *testing.T) {
	const file = "@modelcontextprotocol/sdk/dist/esm/types.d.ts"
	samples := sampleTypes(t, installMCP(t),
		sdkType{File: file, Name: "ClientRequest", Skip: []string{"params"}},
		sdkType{File: file, Name: "ClientNotification", Skip: []string{"params"}},
		sdkType{File: file, Name: "CallToolRequestParams", Trail: "call", Within: `{"method":"tools/call","params":%s}`})
	route := protocol.Named("mcp").Route(http.MethodPost, "/mcp")

	methods := 0
	for _, s := range samples {
		want := ""
		switch {
		case strings.HasPrefix(s.trail, "call"):
			want = "text"
			if s.trail != "call name" {
				s.body = strings.Replace(s.body, `"params":{`, `"params":{"name":"text",`, 1)
			}
		case s.trail == "method" && !strings.Contains(s.body, "tools/call"):
			methods++
		default:
			continue
		}
		if got, err := readBody(route, `{"jsonrpc":"2.0",`+s.body[1:]); err != nil || got != want {
			t.Errorf("%s\ngot %q, %v; want %q", s.body, got, err, want)
		}
	}
	assert.Equal(t, "the SDK's other methods", methods, 21)
}

const birdsPolicy = `version: 1
secrets: {BIRDS_TOKEN: mcp.test}
allow:
  - {host: mcp.test, api: mcp, paths: [/birds, /sse, /messages], permit: ["weigh_*"]}
`

// newMCPProject has the SDK's own server behind mcp.test, beside other mocks.
func newMCPProject(t *testing.T, libraries string, mocks map[string]http.Handler) *project {
	t.Helper()
	server := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0)} // Clients leave their streams.
	mocks["mcp.test"] = mock.RequireLogin(realValue, server)
	p := newProject(t, libraries, mocks)
	node := rig.Start(t, rig.Cmd{Path: rig.Need(t, "node"), Args: []string{"mcp-server.mjs"}, Dir: p.dir})
	rig.Eventually(t, "the server's port", func() bool { return strings.HasSuffix(node.Stdout(), "\n") })
	server.Rewrite = func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: "127.0.0.1:" + strings.TrimSpace(node.Stdout())})
	}
	p.policy = birdsPolicy
	p.env = []string{"BIRDS_TOKEN=" + realValue}
	return p
}

func TestAPIJudgesMCPsSDK(t *testing.T) {
	libraries := installMCP(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	p := newMCPProject(t, libraries, map[string]http.Handler{})
	weight := "60 grams for Bearer " + strings.Repeat("*", len(realValue))

	o := p.node(t, "mcp-calls.mjs", "read")
	assert.Equal(t, "exit status", o.Code, 0)
	assert.Equal(t, "the closing message", o.Stderr, "")
	assert.Contains(t, "answers", o.Stdout, "ring_plover", "on the ground", "Describe a snipe", `["plover"]`,
		weight, "a lapwing of 200 grams", "on the stream")
	assert.Contains(t, "at the origin", o.received, "GET /birds?region=north", "DELETE /birds")
	assert.Equal(t, "operations", o.allowed, "weigh_plover weigh_any weigh_later")

	o = p.node(t, "mcp-calls.mjs", "older")
	assert.Contains(t, "the older transport", o.Stdout, "ring_plover", "permit", weight)
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed ring_plover")
	assert.Lacks(t, "at the origin", o.received, "ring_plover")

	o = p.node(t, "mcp-calls.mjs", "ring")
	assert.Contains(t, "answers", o.Stdout, "McpError", `permit: ["ring_plover"]`, weight)
	assert.Lacks(t, "answers", o.Stdout, "OAuth")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed ring_plover, operation_not_allowed method:weigh_everything")
	assert.Lacks(t, "at the origin", o.received, "ring_plover", "weigh_everything")

	for _, entry := range offeredEntry.FindAllStringSubmatch(o.Stdout, -1) {
		p.policy += "  " + entry[1] + "\n"
	}
	o = p.node(t, "mcp-calls.mjs", "ring")
	assert.Equal(t, "exit status with the offered entries", o.Code, 0)
	assert.Contains(t, "answers", o.Stdout, "ringed", "Method not found")
}

func TestClaudeCodeShowsItsModelARefusedTool(t *testing.T) {
	libraries := installMCP(t)
	claude := rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	model := &mock.Anthropic{Calls: []mock.ToolCall{
		{Name: "mcp__birds__ring_plover", Input: map[string]string{}},
		{Name: "mcp__birds__weigh_plover", Input: map[string]string{}},
	}}
	p := newMCPProject(t, libraries, map[string]http.Handler{"api.anthropic.com": model})
	p.flags = []string{"--agent", "claude"}
	p.env = append(p.env, "ANTHROPIC_API_KEY="+realValue+"-model", "PATH="+filepath.Dir(claude)+":"+os.Getenv("PATH"))
	const servers = `{"mcpServers":{"birds":{"type":"http","url":"https://mcp.test/birds",
		"headers":{"Authorization":"Bearer ${BIRDS_TOKEN}"}}}}`

	o := p.run(t, "claude", "-p", "Ring a plover.", "--mcp-config", servers)

	assert.Contains(t, "the answer", o.Stdout, mock.LastWords)
	assert.Contains(t, "what the model is told", model.Result(0), "paths: [/birds], permit: [ring_plover]}")
	assert.Contains(t, "the next call", model.Result(1), "60 grams")
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed ring_plover")
	assert.Contains(t, "at the origins", o.received, `"server/discover"`, `"tool_addition"`)
	assert.Equal(t, "sessions", strings.Count(o.received, `"method":"initialize"`), 1)
}
