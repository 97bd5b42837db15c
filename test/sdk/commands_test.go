//go:build linux

package sdk

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestCheckAndAuditKnowEachAPI(t *testing.T) {
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	mocks := map[string]http.Handler{}
	policy := "version: 1\nallow:\n"
	tests := "tests:\n"
	script := ""
	calls := []struct{ api, path, body string }{
		{"openai", "/v1/responses", `{"store":false,"wingspan":1}`},
		{"gemini", "/v1/models/gemini-2.5-pro:generateContent", `{"wingspan":1}`},
		{"mcp", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wingspan"}}`},
	}
	for _, c := range calls {
		host := c.api + ".test"
		mocks[host] = http.NotFoundHandler()
		policy += fmt.Sprintf("  - {host: %s, api: %s}\n", host, c.api)
		tests += fmt.Sprintf("  - {url: 'https://%s%s', method: POST, want: allow}\n", host, c.path)
		tests += fmt.Sprintf("  - {url: 'https://%s%s', method: PUT, want: operation_not_allowed}\n", host, c.path)
		script += fmt.Sprintf("curl -sS --json '%s' https://%s%s\n", c.body, host, c.path)
	}
	// No permit admits a batch, and no entry may be offered that would leave it unread.
	script += "curl -sS --json [] https://mcp.test/mcp\n"
	p := newProject(t, "", mocks)
	p.policy = policy + tests

	o := p.run(t, "sh", "-ec", script)
	assert.Equal(t, "at the origins", o.received, "")

	checked := rig.Check(t, p.policy, "", "--hosts-file", p.hostsFile, "--method", "POST", "https://mcp.test/mcp")
	assert.Contains(t, "check", checked.Stdout, "allow", "the body, which only the proxy judges")

	suggested := rig.Fetchgate(t, "audit", "--suggest", o.logFile).Stdout
	for _, c := range calls {
		assert.Contains(t, "the suggestion", suggested, fmt.Sprintf(`api: %s, paths: [%q], permit: ["wingspan"]`, c.api, c.path))
	}
	assert.Lacks(t, "the suggestion", suggested, "methods: [")
	replayed := rig.Fetchgate(t, "audit", "--replay", rig.WriteFile(t, "policy.yml", suggested), o.logFile)
	assert.Contains(t, "the replay", replayed.Stdout, "0 would now be denied and 3 would now be allowed")

	p.policy = suggested
	assert.Equal(t, "operations under the suggestion", p.run(t, "sh", "-ec", script).allowed, "wingspan")
}

func TestMCPServerAtAnotherPathIsOfferedItsAPI(t *testing.T) {
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const script = `curl -sS -H "Authorization: Bearer $KEY" "$@" https://mcp.test/birds`
	p := newProject(t, "", map[string]http.Handler{"mcp.test": http.NotFoundHandler()})
	p.policy = "version: 1\nsecrets: {KEY: mcp.test}\nallow:\n  - {host: mcp.test, api: mcp}\n"
	p.env = []string{"KEY=" + realValue}
	call := []string{"sh", "-c", script, "sh", "--json", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ring"}}`}

	o := p.run(t, "sh", "-c", script, "sh", "-X", "DELETE", "-H", "Mcp-Session-Id: 1")
	assert.Equal(t, "at the origin", o.received, "")

	o = p.run(t, call...)
	suggested := rig.Fetchgate(t, "audit", "--suggest", o.logFile).Stdout
	assert.Contains(t, "the suggestion", suggested, `api: mcp, paths: ["/birds"]`)

	p.policy += "  " + offered(t, offeredEntry, o.Stderr) + "\n"
	assert.Equal(t, "refusals with the offered entry", p.run(t, call...).refused, "operation_not_allowed ring")
}
