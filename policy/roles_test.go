package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestRoleEntriesCompeteWithSharedOnes(t *testing.T) {
	const open = "{host: a.example, methods: ['*']}"
	const readOnly = "{host: a.example, methods: [GET]}"
	for _, c := range []struct{ shared, own, role, want string }{
		{"", open, "r", "allow"},
		{"", open, "other", "not_allowlisted"},
		{"", open, "", "not_allowlisted"},
		{open, "", "r", "allow"},
		{open, "", "unknown", "auth_required"},
		{readOnly, "{host: a.example, methods: [POST]}", "r", "allow"},
		{readOnly, "'*'", "r", "method_not_allowed"},
		{"'*'", readOnly, "r", "method_not_allowed"},
		{open, readOnly, "r", "allow"},
	} {
		p := load(t, fmt.Sprintf("allow: [%s]\nroles: {r: {token_env: R, allow: [%s]}, other: {token_env: O}}", c.shared, c.own))
		if got := permit(p, c.role, "POST /"); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if got := permit(load(t, "deny: [a.example]\nroles: {r: {token_env: R, allow: [a.example]}}"), "r", "GET /"); got != "denylisted" {
		t.Errorf("a role undid deny: %s", got)
	}
}

func TestInspectedHostsAreTheRolesOwn(t *testing.T) {
	p := load(t, `allow: [a.example, {host: '*.b.example', inspect: true}]
roles:
  r: {token_env: R, allow: [{host: c.example, methods: [GET]}]}
  s: {token_env: S, allow: [{host: '*', paths: [/]}]}`)
	for role, want := range map[string][]string{"": {"*.b.example"}, "r": {"*.b.example", "c.example"}, "s": {"*", "*.b.example"}} {
		if got := p.WithoutCA().InspectedHosts(role); !slices.Equal(got, want) {
			t.Errorf("role %q: got %q, want %q", role, got, want)
		}
	}
}

func TestRoleLimitsReplaceOneByOne(t *testing.T) {
	p := load(t, "roles: {r: {token_env: R, limits: {rate: 5 / S}}}\nlimits: {rate: 600/m, connections: 256, upload: 8MiB}")
	want := policy.Limits{Rate: policy.Rate{Count: 600, Per: time.Minute}, Connections: 256, Upload: 8 << 20}
	if got := p.Limits(""); got != want {
		t.Errorf("top level: got %+v", got)
	}
	want.Rate = policy.Rate{Count: 5, Per: time.Second}
	if got := p.Limits("r"); got != want {
		t.Errorf("role: got %+v", got)
	}
}

func TestPolicyTestsTakeRoleAndMethod(t *testing.T) {
	results := load(t, `tests:
- {url: "https://a.example/x", role: r, method: post, want: allow}
- {url: "https://a.example/x", role: r, want: method_not_allowed}
- {url: "https://a.example/y", role: r, method: POST, want: path_not_allowed}
- {url: "https://a.example/x", method: POST, want: not_allowlisted}
roles: {r: {token_env: R, allow: [{host: a.example, methods: [POST], paths: [/x]}]}}`).Test()
	if len(results) != 4 || slices.ContainsFunc(results, func(r policy.TestResult) bool { return !r.Passed }) {
		t.Errorf("got %+v", results)
	}
}

func TestMistakesInRolesAndLimits(t *testing.T) {
	for body, text := range map[string]string{
		"roles:":                         "roles is empty",
		"roles: {}":                      "roles is empty",
		"roles: [r]":                     "mapping",
		"roles: {r: {token: x}}":         `unknown key "token"`,
		"roles: {'a:b': {token_env: R}}": "cannot name a role",
		"roles: {r: {token_env: R}, r: {token_env: S}}": "duplicate key",
		"roles: {r: {token_env: R, deny: [a.example]}}": `unknown key "deny"`,
		"tests: [{url: x, want: deny, role: r}]":        `no role "r"`,
		"limits: {rate: 600}":                           "not a rate",
		"limits: {rate: 0/m}":                           "not a rate",
		"limits: {rate: }":                              "empty",
		"limits: {connections: 0}":                      "above zero",
		"limits: {connections: -1}":                     "above zero",
		"limits: {upload: 8M}":                          "not a size",
		"limits: {upload: 99999999999GiB}":              "not a size",
		"limits: {uploads: 1}":                          `unknown key "uploads"`,
	} {
		wantError(t, body, 2, text)
	}
}

func TestPasswordInPlaceOfItsVariableIsNotRepeated(t *testing.T) {
	if _, err := loadFiles(t, "version: 1\nroles: {r: {token_env: open-sesame}}", ""); err == nil || strings.Contains(assert.Message(err), "sesame") {
		t.Errorf("got %v", err)
	}
}

func TestSharedTokenLoadsAndIsReported(t *testing.T) {
	for _, key := range []string{"token_env", "token_file"} {
		err := load(t, "roles: {r: {"+key+": T}, s: {"+key+": T}}").CheckConflicts()
		assert.Contains(t, "the error", assert.Message(err), "p.yml:2: the roles r and s share a token")
	}
	assert.Must(t, load(t, "roles: {r: {token_env: T}, s: {token_file: T}, u: {}, v: {}}").CheckConflicts())
}
