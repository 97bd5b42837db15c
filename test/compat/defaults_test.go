package compat

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// testOldDefaults takes policies with which a release started. Today's build must still
// read each, refuse to start with it, and say what to change.
func testOldDefaults(t *testing.T, released, today build) {
	d := newDeployment(t, released)
	writeFile(t, d.dir, "key", "a-value-that-is-long-enough\n")
	for name, tt := range map[string]struct {
		policy string
		says   []string
	}{
		"a failed test": {
			"tests: [{url: 'https://a.test/', want: allow}]",
			[]string{"policy.yml:2", "fails 1 of its 1 tests", "mend the entry or the test"},
		},
		"a write to a bare entry": {
			"allow: [a.test]\ntests: [{url: 'https://a.test/', method: POST, want: allow}]",
			[]string{"policy.yml:3", "admits only reading", "give the entry methods"},
		},
		"a wide entry beside a model's": {
			"allow: [api.anthropic.com, {host: api.anthropic.com, inspect: true}]",
			[]string{"policy.yml:2", "only names a model's host has api", "both methods and paths"},
		},
		"a shared token": {
			"roles: {a: {token_env: SCOUT_TOKEN}, b: {token_env: SCOUT_TOKEN}}",
			[]string{"policy.yml:2", "share a token", "a token of its own"},
		},
		"secrets and no roles": {
			"allow: [a.test]\nsecrets: {KEY: {hosts: a.test, file: key}}",
			[]string{"policy.yml:3", "secrets and no roles", "--trust-loopback"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			writeFile(t, d.dir, "policy.yml", "version: 1\n"+tt.policy+"\n")
			check := func(b build) rig.Result {
				return rig.Run(t, rig.Cmd{Path: b.fetchgate, Args: []string{"check", "--policy", "policy.yml"}, Dir: d.dir})
			}
			assert.Contains(t, "check", check(today).Stdout, "is valid")
			// The first release has no secrets.
			if !strings.Contains(check(released).Stderr, `unknown key "secrets"`) {
				d.serve(t, released).Stop(t)
			}
			failed := rig.Run(t, d.serveCmd(today))
			assert.Equal(t, "status", failed.Code, 2)
			assert.Contains(t, "the message", failed.Stderr, tt.says...)
		})
	}

	// A policy without tests starts, so the client that writes is told.
	writeFile(t, d.dir, "policy.yml", d.site.Policy())
	post := "POST " + d.site.URL("/") + " HTTP/1.1\r\nHost: " + d.site.Authority() + "\r\nContent-Length: 1\r\n\r\nx"
	assert.Equal(t, "the release's answer", d.serve(t, released).Ask(t, post).Body, rig.Greeting)
	assert.Contains(t, "today's answer", d.serve(t, today).Ask(t, post).Body, "method_not_allowed", "methods")
}
