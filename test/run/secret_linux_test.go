package run

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	secretValue = "sk-made/up+0123456789"
	otherValue  = "tok_other0123456789"
	placeholder = "fetchgate-placeholder-KEY"
	secretFlag  = "KEY@" + rig.Host
)

func secretWorkspace(t *testing.T) *workspace {
	s := newWorkspace(t)
	s.env = append(s.env, "KEY="+secretValue, "OTHER="+otherValue)
	return s
}

func basic(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }

func TestCommandGetsPlaceholders(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	s.write("policy.yml", s.Policy()+"roles:\n"+
		"  mine: {secrets: {KEY: origin.test, EMPTY: origin.test, UNSET: origin.test}}\n"+
		"  theirs: {secrets: {OTHER: origin.test, SAME: origin.test}}\n", 0o600)
	forms := func(value string) []string {
		return []string{
			"PLAIN=Bearer " + value + " and " + value,
			"GIT=AUTHORIZATION: basic " + basic("x-access-token:"+value),
			"NAMED=" + basic("oauth2:"+value),
			"FIRST=" + basic(value+":"),
			"REMOTE=https://me:" + url.QueryEscape(value) + "@origin.test/",
		}
	}
	s.env = append(s.env, forms(secretValue)...)
	s.env = append(s.env, "EMPTY=", "SAME="+secretValue, "THEIR_COPY="+basic("me:"+otherValue))

	got := s.run("--role", "mine", "--env", "PLAIN", "--env", "GIT", "--env", "NAMED", "--env", "FIRST",
		"--env", "REMOTE", "--env", "OTH*", "--env", "SA*", "--env", "THEIR_COPY", "--", "env")
	env := "\n" + got.Stdout
	for _, want := range append(forms(placeholder), "KEY="+placeholder, "EMPTY=") {
		assert.Contains(t, "environment", env, "\n"+want+"\n")
	}
	for _, gone := range []string{"\nUNSET=", "\nOTHER=", "\nSAME=", "\nTHEIR_COPY=", secretValue} {
		assert.Equal(t, "the environment has "+gone, strings.Contains(env, gone), false)
	}
	assert.Contains(t, "warning", got.Stderr, "THEIR_COPY holds another role's secret")
}

func TestCommandLogsInWithAPrefixAndAQueryKey(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	s.need("curl")
	s.write("policy.yml", s.Policy()+"secrets: {KEY: {hosts: origin.test, query: key, prefix: AIza}}\n", 0o600)
	s.env = append(s.env, "URL="+s.URL("/?key="+url.QueryEscape(secretValue)))
	got := s.run("--fail-on-deny", "--env", "URL", "--", "sh", "-c", `echo "$KEY $URL"; curl -fsS -o /dev/null "$URL"`)
	assert.Equal(t, "status, with "+got.Stderr, got.Code, 0)
	assert.Equal(t, "variables", got.Stdout, "AIza"+placeholder+" "+s.URL("/?key=AIza"+placeholder)+"\n")
	assert.Equal(t, "at the origin", s.Origin.Requests()[0].FormValue("key"), secretValue)
}

func TestRunRefusesToExposeASecret(t *testing.T) {
	t.Parallel()
	const own = "secrets: {KEY: origin.test}\n"
	const theirs = "roles: {theirs: {secrets: {OTHER: origin.test}}}\n"
	for _, c := range []struct {
		name, policy string
		args         []string
		want         string
	}{
		{"no isolation", own, []string{"--no-isolate"}, "--no-isolate cannot"},
		{"no isolation beside another role", theirs, []string{"--no-isolate"}, "--no-isolate cannot"},
		{"file", "secrets: {KEY: {hosts: origin.test, file: none}}\n", []string{"--confine=false"}, "leave out --confine=false"},
		{"another role's file", "roles: {r: {secrets: {F: {hosts: origin.test, file: ca.pem}}}}\n",
			[]string{"--confine=false"}, "leave out --confine=false"},
		{"argument", own, []string{"echo", "x" + secretValue}, "/proc shows"},
		{"login in an argument", own, []string{"echo", basic("me:" + secretValue)}, "/proc shows"},
		{"another role's argument", theirs, []string{"echo", otherValue}, "/proc shows"},
		{"role", own, []string{"--role", secretValue}, "/proc shows"},
		{"value alone", "", []string{"--secret", secretValue}, "hint:"},
		{"value as the name", "", []string{"--secret", otherValue + "@origin.test"}, "without $"},
		{"value as the host", "", []string{"--secret", "KEY@" + secretValue}, "hint:"},
		{"another value as the host", "", []string{"--secret", "KEY@" + otherValue}, "hint:"},
		{"assignment", "", []string{"--secret=KEY=" + secretValue + "@origin.test"}, "hint:"},
		{"one dash", "", []string{"-secret=" + secretValue}, "two dashes"},
		{"flag error", "", []string{"--secret", secretFlag, "--fail-on-deny=" + secretValue}, "hint:"},
		{"pattern", "", []string{"--secret", secretFlag, "--allow", secretValue}, "hint:"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := secretWorkspace(t)
			s.write("policy.yml", s.Policy()+c.policy, 0o600)
			got := s.run(append(c.args, "--", "echo", "started")...)
			assert.Equal(t, "exit status", got.Code, 125)
			assert.Equal(t, "output", got.Stdout, "")
			assert.Contains(t, "message", got.Stderr, c.want)
			shown := strings.Contains(got.Stderr, "0123456789")
			assert.Equal(t, "the message has a value", shown, false)
		})
	}
}

func TestSummaryExplainsRefusedCredentials(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	s.need("curl")
	for script, wants := range map[string][]string{
		`curl -s "$0?q=$KEY"`: {
			"1 x deny secret_leak origin.test: the placeholder of KEY is in the URL",
			"passes only as the value of a credential header",
		},
		`curl -s -u me:not-the-key "$0"`: {
			"1 x deny foreign_credential origin.test: the header Authorization",
			"remove any other login",
		},
	} {
		got := s.run("--secret", secretFlag, "--fail-on-deny", "--", "sh", "-c", script, s.URL("/"))
		assert.Equal(t, "exit status", got.Code, 3)
		for _, want := range wants {
			assert.Contains(t, "summary", got.Stderr, want)
		}
	}
	assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), 0)
}

func TestWarnsOfASecretInTheCallersArguments(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t)
	const caller = "KEY=" + secretValue + ` "$@"; exit $?`
	prints(t, s.script(caller, s.wrap("--secret", secretFlag, "--", "true")...), "")
	got := s.script(caller, s.wrap("--confine=false", "--secret", secretFlag, "--", "true")...)
	assert.Equal(t, "exit status", got.Code, 0)
	assert.Contains(t, "warning", got.Stderr, "a process that started fetchgate")
}
