package run

import (
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestCommandGetsOnlyUsualAndNamedVariables(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	s.env = append(s.env, "LANG=C.UTF-8", "CI=yes", "NAMED=1", "APP_A=2", "APPLE="+otherValue,
		"GOOGLE_API_KEY="+otherValue, "CARGO_REGISTRY_TOKEN="+otherValue, "npm_config__auth="+otherValue,
		"GOPROXY=https://me:"+otherValue+"@a.test,off", "PIP_INDEX_URL=https://me:mine@a.test/",
		"MAVEN_OPTS=-Xmx1g -Drepo.password="+otherValue, "JAVA_TOOL_OPTIONS=-Dtoken="+otherValue)
	for _, mode := range []string{"--confine", "--confine=false", "--no-isolate"} {
		got := s.run(mode, "--env", "NAMED", "--env", "APP_*", "--env", "SET=a=b,c", "--env", "PIP_INDEX_URL",
			"--env", "UNSET", "--", "env")
		assert.Contains(t, mode, "\n"+got.Stdout, "\nLANG=C.UTF-8\n", "\nCI=yes\n", "\nNAMED=1\n", "\nAPP_A=2\n",
			"\nSET=a=b,c\n", "\nGOPROXY=https://a.test,off\n", "\nPIP_INDEX_URL=https://me:mine@a.test/\n",
			"\nMAVEN_OPTS=-Xmx1g\n")
		assert.Lacks(t, mode, got.Stdout+got.Stderr, otherValue)
		assert.Contains(t, mode, got.Stderr, "--env UNSET: it is not set")
	}
}

func TestEnvGivesNoCredentialOfThePolicy(t *testing.T) {
	t.Parallel()
	const token = "role-token-0123456789"
	s := secretWorkspace(t)
	s.env = append(s.env, "OTHER_TOKEN="+token, "OTHER_COPY="+token, "OTHER_HTTPS_PROXY=http://a.test")
	s.write("policy.yml", s.Policy()+"secrets: {KEY: origin.test}\n"+
		"roles: {theirs: {token_env: OTHER_TOKEN, secrets: {OTHER: origin.test}}}\n", 0o600)

	got := s.run("--env", "KEY", "--env", "OTHER*", "--env", "OTHER_SET="+token, "--", "env")
	assert.Contains(t, "environment", got.Stdout, "\nKEY="+placeholder+"\n")
	assert.Lacks(t, "environment", got.Stdout, "OTHER", "0123456789")
	assert.Contains(t, "warnings", got.Stderr, "OTHER_COPY holds the token of theirs", "OTHER_SET holds")

	for flag, want := range map[string]string{
		"OTHER":                    "another role's secret",
		"OTHER_TOKEN":              "a role's token",
		"KEY=x":                    "gets its placeholder",
		"no_proxy=*":               "sets the command's proxy itself",
		"FETCHGATE_UPSTREAM_PROXY": "sets the command's proxy itself",
		"*":                        "is not NAME",
		"A,B":                      "one --env for each",
		token:                      "without $",
	} {
		got := s.run("--env", flag, "--", "echo", "started")
		assert.Equal(t, flag+": status", got.Code, 125)
		assert.Contains(t, flag, got.Stderr, want)
		assert.Lacks(t, flag, got.Stdout+got.Stderr, "started", "0123456789")
	}
}

func TestWithheldVariableIsNotInProc(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	backwards := []byte(otherValue)
	slices.Reverse(backwards)
	places := func(flags ...string) (found []string) {
		got := s.underOwnProc(uid(), s.wrap(append(flags, "--", s.probe, "hunt", string(backwards))...)...)
		assert.Contains(t, "search", got.Stdout, "clean environment")
		for line := range strings.Lines(got.Stdout) {
			if place, isFound := strings.CutPrefix(line, "found "); isFound {
				found = append(found, strings.TrimSpace(place))
			}
		}
		return found
	}
	assert.Equal(t, "confined", len(places()), 0)
	assert.Equal(t, "not confined", len(places("--confine=false")), 0)

	// With no namespace, the shell that started fetchgate gives it away. fetchgate itself does not.
	exposed := places("--no-isolate")
	assert.Equal(t, "in the caller", slices.Contains(exposed, "/proc/1/environ"), true)
	for _, place := range exposed {
		assert.Contains(t, "place", place, "/proc/1/")
	}
}
