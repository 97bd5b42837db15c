//go:build linux

package sdk

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A model is a provider's API, as curl calls it.
type model struct {
	host, path, agent string
	variable, login   string // The header login is followed by the variable's value.
	body              string // It lacks its last brace.
	// format is a part of every error of the provider's.
	format string
}

var models = map[string]model{
	"anthropic": {
		"api.anthropic.com", "/v1/messages", "claude", "ANTHROPIC_API_KEY", "X-Api-Key: ",
		`{"model":"m"`, `{"type":"error","error":{"type":"permission_error"`,
	},
	"openai": {
		"api.openai.com", "/v1/responses", "codex", "OPENAI_API_KEY", "Authorization: Bearer ",
		`{"model":"m","store":false`, `"param":null`,
	},
	"gemini": {
		"generativelanguage.googleapis.com", "/v1beta/models/gemini-2.5-pro:generateContent", "gemini", "GEMINI_API_KEY", "X-Goog-Api-Key: ",
		`{"contents":[]`, `"status":"PERMISSION_DENIED"`,
	},
}

// newModelProject has a provider that greets whoever has the real key.
func newModelProject(t *testing.T, m model) *project {
	t.Helper()
	name, scheme, _ := strings.Cut(m.login, ": ")
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(name) == scheme+realValue {
			_, _ = io.WriteString(w, rig.Greeting) // the client may have left
		}
	})
	p := newProject(t, "", map[string]http.Handler{m.host: greet})
	p.env = []string{m.variable + "=" + realValue}
	return p
}

// post calls the model with more keys in the body.
func (m model) post(t *testing.T, p *project, keys string) outcome {
	t.Helper()
	script := `curl -sS -H "` + m.login + "$" + m.variable + `" --json "$0" https://` + m.host + m.path
	return p.run(t, "sh", "-c", script, m.body+keys+"}")
}

var (
	offeredFlag  = regexp.MustCompile(`:  (--policy <\(.*?'\))`)
	offeredEntry = regexp.MustCompile(`:  (- \{.*?\})`)
)

func offered(t *testing.T, what *regexp.Regexp, message string) string {
	t.Helper()
	match := what.FindStringSubmatch(message)
	if match == nil {
		t.Fatalf("there is no %s in %s", what, message)
	}
	return match[1]
}

func TestPastingWhatAnUnknownKeyIsToldLetsItPass(t *testing.T) {
	rig.Need(t, "curl")
	rig.Slow(t)
	for name, m := range models {
		t.Run(name, func(t *testing.T) {
			if !rig.InNamespace(t, "fetchgate") {
				return
			}
			p := newModelProject(t, m)
			for _, flags := range [][]string{{"--allow", m.host}, {"--agent", m.agent}} {
				p.flags = flags
				testPasting(t, p, m)
			}
		})
	}
}

// testPasting takes each line from the client's error, as raw JSON, and from the closing message.
func testPasting(t *testing.T, p *project, m model) {
	const one, both = `,"wingspan":1`, `,"wingspan":1,"plumage":2`
	p.policy = ""
	o := m.post(t, p, one)
	assert.Equal(t, "refusals", o.refused, "operation_not_allowed wingspan")
	for _, message := range []string{o.Stdout, o.Stderr} {
		p.typed = offered(t, offeredFlag, message)
		assert.Equal(t, "with "+p.typed, m.post(t, p, one).Result, rig.Result{Stdout: rig.Greeting})
	}
	p.typed = ""

	// Each key has an entry of its own, and neither admits a request with both.
	first := offered(t, offeredEntry, o.Stderr)
	policy := "version: 1\nallow:\n  " + first + "\n  " + strings.Replace(first, "wingspan", "plumage", 1) + "\n"
	p.policy = policy
	o = m.post(t, p, both)
	assert.Contains(t, "the closing message", o.Stderr, `permit: ["wingspan", "plumage"]`, "all in one entry")
	for _, message := range []string{o.Stdout, o.Stderr} {
		p.policy = policy + "  " + offered(t, offeredEntry, message) + "\n"
		assert.Equal(t, "with "+p.policy, m.post(t, p, both).Result, rig.Result{Stdout: rig.Greeting})
	}
}

func TestEveryRefusalIsInItsProvidersFormat(t *testing.T) {
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	servers := map[string]model{"mcp": {
		host: "mcp.test", path: "/mcp", login: "Authorization: Bearer ", format: `{"jsonrpc":"2.0","id":null,"error":`,
	}}
	mocks := map[string]http.Handler{}
	hosts := "mcp.test"
	for name, m := range models {
		servers[name] = m
		hosts += "," + m.host
	}
	for _, m := range servers {
		mocks[m.host] = &mock.Anthropic{}
	}
	p := newProject(t, "", mocks)
	p.flags = []string{"--secret", "UNSET@" + hosts, "--secret", "KEY@" + hosts}
	p.env = []string{"KEY=" + realValue}
	p.policy = "version: 1\nallow:\n  - {host: mcp.test, api: mcp}\n"
	script := ""
	var want []struct{ format, reason string }
	for name, m := range servers {
		if name != "mcp" {
			p.policy += "  - " + m.host + "\n"
		}
		for reason, arguments := range map[string]string{
			"operation_not_allowed": "-X PUT",
			"foreign_credential":    "-H '" + m.login + "another'",
			"secret_missing":        "-H '" + m.login + "fetchgate-placeholder-UNSET'",
			"secret_leak":           `-H "X-Note: $KEY"`,
		} {
			script += `curl -sS -w '%{http_code}\n' -d {} ` + arguments + " https://" + m.host + m.path + "\n"
			want = append(want, struct{ format, reason string }{m.format, reason})
		}
	}

	o := p.run(t, "sh", "-ec", script)

	lines := strings.Split(strings.TrimSpace(o.Stdout), "\n")
	assert.Equal(t, "lines", len(lines), 2*len(want))
	for i := range len(lines) / 2 {
		body, status := lines[2*i], lines[2*i+1]
		assert.Equal(t, body+" is JSON", json.Valid([]byte(body)), true)
		assert.Contains(t, "the error", body, want[i].format, want[i].reason)
		assert.Equal(t, "the status of "+body+" is 422", status == "422", strings.Contains(body, "jsonrpc"))
	}
	assert.Equal(t, "at the origins", o.received, "")
}

func TestKeyInGeminisQueryIsToldOnlyToBeExported(t *testing.T) {
	rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	m := models["gemini"]
	p := newProject(t, "", map[string]http.Handler{m.host: http.NotFoundHandler()})
	p.flags = []string{"--allow", m.host}
	script := `curl -sS --json {} "https://` + m.host + m.path + `?key=${GEMINI_API_KEY:-theirs}"`

	o := p.run(t, "sh", "-c", script)
	assert.Contains(t, "the closing message", o.Stderr, "export it as GEMINI_API_KEY")
	assert.Lacks(t, "the closing message", o.Stderr, "--secret")

	p.env = []string{m.variable + "=" + realValue}
	assert.Contains(t, "at the origin", p.run(t, "sh", "-c", script).received, "?key="+realValue)
}
