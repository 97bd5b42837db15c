package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestRefusedPushIsExplainedAndItsPermitSuggested(t *testing.T) {
	t.Parallel()
	repository := mock.NewGit(t)
	s := workspaceAt(t, rig.NewSite(t, repository.ServeHTTP))
	git := s.need("git")
	policy := fmt.Sprintf("version: 1\nroles:\n  bot:\n    allow:\n"+
		"      - {host: %s, ports: [%d], addresses: [127.0.0.1/32], api: git}\n", rig.Host, s.Port)
	s.write("policy.yml", policy, 0o600)
	runGit := func(args ...string) rig.Result {
		flags := []string{"--role", "bot", "--audit-log", "log.jsonl", "--write", ".", "--fail-on-deny", "--"}
		// Like an agent, the shell carries on after a refusal.
		return s.run(append(append(flags, "sh", "-c", `"$@"; true`, "sh", git), args...)...)
	}
	push := func(branch string) rig.Result {
		return runGit("-C", "copy", "push", "origin", "HEAD:refs/heads/"+branch)
	}
	assert.Equal(t, "clone", runGit("clone", s.URL("/acme/site.git"), "copy").Code, 0)

	refused := push("topic")
	assert.Equal(t, "exit status", refused.Code, 3)
	assert.Contains(t, "summary", refused.Stderr, "to allow it, add under the role bot's allow",
		"1 x deny operation_not_allowed origin.test (role bot): POST /acme/site.git/git-receive-pack",
		`permit: ["refs/heads/topic"]`)

	s.write("policy.yml", policy+"mode: report\n", 0o600)
	reported := push("other")
	assert.Equal(t, "exit status in report mode", reported.Code, 0)
	assert.Contains(t, "summary", reported.Stderr, "would_deny", "it asked for refs/heads/other")

	suggestion := s.bare(s.fetchgate, "audit", "--suggest", "log.jsonl").Stdout
	assert.Contains(t, "suggestion", suggestion, `permit: ["refs/heads/other"]`)
	_, entries, _ := strings.Cut(suggestion, "    allow:\n")
	s.write("policy.yml", policy+entries, 0o600)
	assert.Equal(t, "the suggested branch", push("topic").Code, 0)
	assert.Equal(t, "another branch", push("topic2").Code, 3)
	assert.Equal(t, "refs", repository.Refs(t), "refs/heads/main refs/heads/other refs/heads/topic")
}

func TestClaudeCodeIsToldToSendNoTelemetry(t *testing.T) {
	t.Parallel()
	const name = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
	const entry = "allow: [{host: origin.test, api: anthropic}]"
	const roles = "roles: {model: {" + entry + "}, other: {allow: [{host: origin.test, api: git}]}}"
	for _, c := range []struct {
		policy, role string
		env          []string
		want         string
	}{
		{roles, "model", nil, "1\n"},
		{entry + "\nroles: {other: {allow: [a.test]}}", "other", nil, "1\n"},
		{roles, "other", nil, ""},
		{roles, "model", []string{name + "=0"}, "0\n"},
		{roles, "model", []string{name + "="}, "\n"},
	} {
		s := newWorkspace(t)
		s.write("policy.yml", "version: 1\n"+c.policy+"\n", 0o600)
		argv := append([]string{"/usr/bin/env", "-u", name}, c.env...)
		argv = append(argv, s.wrap("--role", c.role, "--", "sh", "-c", "printenv "+name+"; true")...)
		got := s.bare(argv...)
		assert.Equal(t, "exit status", got.Code, 0)
		assert.Equal(t, fmt.Sprint(c.policy, c.role, c.env), got.Stdout, c.want)
	}
}
