package inspect

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func pipeline(s *rig.Site) string {
	return allow(s, readOnly) + roles("", "allow: ["+entry(s, "methods: [POST], paths: [/repos/*/pulls]")+"]")
}

func TestCheckAndPolicyTestsAgreeWithTheProxy(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p, tests := serve(t, s, pipeline(s)), "tests:\n"
	for _, tt := range []struct{ role, method, path, want string }{
		{"scout", "GET", "/a", "allow"},
		{"scout", "POST", "/repos/a/pulls", badMethod},
		{"factory", "POST", "/repos/a/pulls?x=/y", "allow"},
		{"factory", "POST", "/gists", badPath},
		{"factory", "POST", "/repos/%2e%2e/pulls", badPath},
		{"factory", "PUT", "/repos/a/pulls", badMethod},
	} {
		got := rig.Fetchgate(t, "check", "--policy", p.PolicyFile, "--dns", s.DNS.Addr, "--json", "--role", tt.role, "--method", strings.ToLower(tt.method), s.URL(tt.path))
		record := rig.ParseRecords(t, got.Stdout)[0]
		assert.Contains(t, "check", record.Summary(), tt.want)
		assert.Equal(t, "role and method", [2]string{record.Role, record.Method}, [2]string{tt.role, tt.method})
		assert.Equal(t, "check passes", got.Code == 0, tt.want == "allow")

		if c, r := openSession(t, p.As(tt.role), rig.HTTP1), (request{method: tt.method, path: tt.path}); tt.want == "allow" {
			c.wantPage(t, r)
		} else {
			wantRefusal(t, c.ask(t, r), 403, tt.want)
		}
		tests += fmt.Sprintf("  - {url: %q, role: %s, method: %s, want: %s}\n", s.URL(tt.path), tt.role, tt.method, tt.want)
	}
	tests += fmt.Sprintf("  - {url: %q, method: POST, want: allow}\n", s.URL("/repos/a/pulls"))
	got := rig.Fetchgate(t, "check", "--policy", rig.WriteFile(t, "policy.yml", pipeline(s)+tests), "--dns", s.DNS.Addr)
	assert.Equal(t, "exit status", got.Code, 1)
	assert.Contains(t, "tests", got.Stdout, "6 passed, 1 failed", "got "+badMethod)
}

func TestCheckRejectsAnUnknownRoleOrMethod(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 1)
	policy := rig.WriteFile(t, "policy.yml", allow(s, inspected)+roles("", ""))
	for _, flag := range []string{"--role=nobody", "--method=GET POST", "--method=", "--method=connect"} {
		got := rig.Fetchgate(t, "check", "--policy", policy, "--dns", s.DNS.Addr, flag, s.URL("/"))
		assert.Equal(t, "exit status with "+flag, got.Code, 2)
		assert.Contains(t, "error", got.Stderr, strings.Split(flag, "=")[0])
	}
}

func TestCheckHintsAtTheRole(t *testing.T) {
	t.Parallel()
	policy := rig.WriteFile(t, "policy.yml", "version: 1\n"+roles("allow: [{host: a.test, methods: [GET]}]", ""))
	for role, hint := range map[string]string{"": "give --role, one of factory, scout", "factory": "in the role factory, to allow it"} {
		assert.Contains(t, "hint", rig.Fetchgate(t, "check", "--policy", policy, "--no-resolve", "--role", role, "a.test").Stdout, hint)
	}
}

func TestReplayAndMetrics(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, pipeline(s), rig.WithAdmin)
	scout, factory := openSession(t, p.As("scout"), rig.HTTP1), openSession(t, p.As("factory"), rig.HTTP2)
	scout.wantPage(t, request{path: "/a"})
	scout.ask(t, request{method: "POST", path: "/repos/a/pulls"})
	scout.ask(t, request{header: []string{"X-HTTP-Method: DELETE"}})
	scout.ask(t, request{host: "other.test"})
	scout.ask(t, request{method: "CONNECT", path: s.Authority()})
	factory.wantPage(t, request{method: "POST", path: "/repos/a/pulls"})
	factory.ask(t, request{method: "POST", path: "/gists"})

	_, page := p.Admin(t, "/metrics")
	assert.Contains(t, "metrics", page, "fetchgate_open_tunnels 2\n",
		`{decision="allow",event="connect",reason="",role="scout"} 1`,
		`{decision="allow",event="request",reason="",role="factory"} 1`,
		`{decision="deny",event="request",reason="method_not_allowed",role="scout"} 3`,
		`{decision="deny",event="request",reason="path_not_allowed",role="factory"} 1`)
	assert.Lacks(t, "metrics", page, rig.Host, "/gists")

	p.Stop(t)
	log := rig.WriteFile(t, "audit.jsonl", p.Stdout())
	for name, tt := range map[string]struct {
		policy          string
		denied, allowed int
	}{
		"the same":       {pipeline(s), 0, 0},
		"other paths":    {strings.Replace(pipeline(s), "/repos/*/pulls", "/gists", 1), 1, 1},
		"other methods":  {strings.Replace(pipeline(s), readOnly, "methods: [HEAD]", 1), 1, 0},
		"any method":     {allow(s, inspected) + roles("", ""), 0, 3},
		"a role is gone": {strings.Replace(pipeline(s), "factory:", "other:", 1), 2, 0},
		"no roles":       {allow(s, readOnly), 1, 0}, // its proxy ignores logins
	} {
		got := rig.Fetchgate(t, "audit", "--replay", rig.WriteFile(t, "policy.yml", tt.policy), "--format", "json", log)
		var totals struct {
			Denied    int `json:"now_denied"`
			Allowed   int `json:"now_allowed"`
			Unchecked int `json:"addresses_unchecked"`
		}
		assert.Must(t, json.Unmarshal([]byte(got.Stdout), &totals))
		assert.Equal(t, name+": denied, allowed and unchecked", [3]int{totals.Denied, totals.Allowed, totals.Unchecked}, [3]int{tt.denied, tt.allowed, 0})
		assert.Equal(t, name+": exit status", got.Code, min(tt.denied+tt.allowed, 1))
	}
}

func TestBacklogJudgesForARole(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	assert.Must(t, os.CopyFS(root, os.DirFS("../testdata/site")))
	policy := rig.WriteFile(t, "policy.yml", "version: 1\n"+roles(
		`allow: [{host: "*", methods: [GET]}, {host: plover.test, paths: [/other/**]}]`, `allow: [{host: "*", methods: [POST]}]`))
	build := func(role string) (rig.Result, []rig.Record) {
		log := rig.WriteFile(t, "audit.jsonl", "")
		args := []string{"--root", root, "--no-resolve", "--policy", policy, "--role", role, "--audit-log", log}
		return rig.Run(t, rig.Cmd{Path: rig.Binary(t, "build-backlog"), Args: args}), rig.ReadRecords(t, log)
	}
	got, records := build("scout")
	assert.Equal(t, "exit status", got.Code, 0)
	assert.Equal(t, "some pass, and some paths do not", count(records, "proposal allow") > 0 && count(records, "proposal deny "+badPath) > 0, true)
	for _, r := range records {
		assert.Equal(t, "role", r.Role, "scout")
		assert.Equal(t, r.Host+" is refused for its path", r.Reason == badPath, r.Host == "plover.test")
	}
	_, records = build("factory")
	assert.Equal(t, "none passes, for its method", count(records, "proposal allow") == 0 && count(records, "proposal deny "+badMethod) > 0, true)
	got, _ = build("nobody")
	assert.Equal(t, "exit status", got.Code, 2)
}
