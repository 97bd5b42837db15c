//go:build linux

package agent

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const dummyKey = "dummy-key"

// startModel returns the lines of an allow list that admit the API, and its URL.
func startModel(t *testing.T, site *rig.Site, api *mock.Anthropic) (entry, url string) {
	t.Helper()
	const host = "model.test"
	site.DNS.Set(host, "127.0.0.1")
	port := rig.NewOrigin(t, site.CA.ServerConfig(t, host), mock.RequireLogin(dummyKey, api)).Port
	entry = fmt.Sprintf("  - {host: %s, ports: [%d], addresses: [127.0.0.1/32], methods: [POST]}\n", host, port)
	return entry, fmt.Sprintf("https://%s:%d", host, port)
}

func TestClaudeCode(t *testing.T) {
	claude := rig.InstallClaude(t)
	if rig.InNamespace(t, "fetchgate") {
		testWebFetch(t, claude)
	}
}

func testWebFetch(t *testing.T, claude string) {
	site, dir := rig.NewSite(t, nil), rig.PublicDir(t)
	site.DNS.Set("refused.test", "127.0.0.1")
	m := &mock.Anthropic{Calls: []mock.ToolCall{mock.WebFetch(site.URL("/allowed")), mock.WebFetch("https://" + site.At("refused.test") + "/refused")}}
	entry, api := startModel(t, site, m)
	assert.Must(t, os.Mkdir(dir+"/home", 0o700))

	o := rig.Options{DNS: site.DNS.Addr, PolicyFile: rig.Put(t, dir+"/policy.yml", site.Policy()+entry)}
	c := o.RunCmd(t, "--audit-log", dir+"/audit.jsonl", "--fail-on-deny",
		"--env", "ANTHROPIC_*", "--env", "CLAUDE_CODE_*", "--",
		claude, "-p", "Read the news.", "--tools", "WebFetch", "--allowedTools", "WebFetch",
		"--settings", `{"skipWebFetchPreflight":true}`)
	c.Dir = dir + "/home"
	r := rig.Run(t, unprivileged(t, dir, c.Under("env", "-i",
		"HOME="+dir+"/home",
		"ANTHROPIC_API_KEY="+dummyKey, "ANTHROPIC_BASE_URL="+api,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"SSL_CERT_FILE="+rig.Put(t, dir+"/ca.pem", rig.ReadFile(t, site.CA.File)))))

	assert.Equal(t, "status", r.Code, 3)
	assert.Contains(t, "the answer", r.Stdout, mock.LastWords)
	assert.Contains(t, "the summary", r.Stderr, "not_allowlisted refused.test")
	assert.Contains(t, "the allowed page's result", m.Result(0), strings.TrimSpace(rig.Greeting))
	assert.Contains(t, "the refused page's result", m.Result(1), "EGRESS_BLOCKED", "refused.test")
	var paths, decisions []string
	for _, request := range site.Origin.Requests() {
		paths = append(paths, request.URL.Path)
	}
	assert.Equal(t, "what reached the origin", strings.Join(paths, " "), "/allowed")
	assert.Equal(t, "a query for the refused name", slices.Contains(site.DNS.Queries(), "A refused.test"), false)
	for _, record := range rig.ReadRecords(t, dir+"/audit.jsonl") {
		if record.Decision == "allow" || record.Decision == "deny" {
			decisions = append(decisions, record.Decision+" "+record.Host)
		}
	}
	slices.Sort(decisions)
	assert.Equal(t, "decisions", strings.Join(slices.Compact(decisions), ", "), "allow model.test, allow origin.test, deny refused.test")
}
