package company

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestRunFeedsASharedInstance(t *testing.T) {
	s := newSite(t)
	o := s.Options(s.CA.ListenerFlags(t, "localhost")...)
	o.Env = []string{"ALICE_TOKEN=" + password}
	o.Policy = "version: 1\nroles:\n  alice:\n    token_env: ALICE_TOKEN\n    allow:\n"
	for _, host := range hosts {
		o.Policy += fmt.Sprintf("      - {host: %s, ports: [%d], addresses: [127.0.0.1/32]}\n",
			host, s.Port)
	}
	shared := rig.Serve(t, o)
	fetch := func(parent string, flags ...string) rig.Result {
		args := append(flags, "--upstream-proxy", parent, "--", rig.Need(t, "curl"), "-sS")
		for _, host := range hosts {
			args = append(args, "https://"+s.At(host)+"/")
		}
		result := rig.Run(t, options(s, nil).RunCmd(t, args...))
		assert.Lacks(t, "the messages", result.Stderr, password)
		return result
	}

	right := "https://" + login + byName(shared)
	assert.Equal(t, "the pages", fetch(right, "--upstream-names").Stdout, strings.Repeat(rig.Greeting, 3))
	assert.Equal(t, "the role", shared.Await(t, "connect allow").Role, "alice")
	for parent, want := range map[string]string{
		right:                                   "needs --upstream-names",
		"https://alice:wrong@" + byName(shared): "check the login",
		"http://" + login + byName(shared):      "write https://",
		"https://" + login + shared.Addr:        "certificate",
	} {
		result := fetch(parent)
		assert.Contains(t, "the summary", result.Stderr, "hint for connect_failed: the parent proxy", want)
		assert.Lacks(t, "the pages", result.Stdout, rig.Greeting)
	}
}

func TestCommandNeverSeesTheLogin(t *testing.T) {
	s := newSite(t)
	// No other test has this password, so that /proc shows only this one's copies.
	const mark = "onlyhere"
	const written = mark + "%2d%40x"
	url := "http://alice:" + written + "@" + newMockParent(t, s, "").addr
	basic := base64.StdEncoding.EncodeToString([]byte("alice:" + mark + "-@x"))
	env := []string{
		"HTTPS_PROXY=" + url, "npm_config_proxy=" + url, "WRITTEN=" + written,
		"PLAIN=" + mark + "-@x", "HEADER=Basic " + basic, "EMAIL=alice@example.test",
	}
	const script = `env; cat /proc/$PPID/cmdline /proc/$PPID/environ /proc/$$/environ 2>/dev/null`
	// Only an unconfined command can see fetchgate's own process.
	args := []string{"--confine=false", "--env=WRITTEN", "--env=PLAIN", "--env=HEADER", "sh", "-c", script}
	for name, cmd := range map[string]rig.Cmd{
		"flag":     options(s, env).RunCmd(t, append([]string{"--upstream-proxy=" + url}, args...)...),
		"variable": options(s, append(env, "FETCHGATE_UPSTREAM_PROXY="+url)).RunCmd(t, args...),
	} {
		result := rig.Run(t, cmd)
		assert.Contains(t, name, result.Stdout, "EMAIL=alice@example.test", "--policy")
		assert.Lacks(t, name, result.Stdout+result.Stderr, mark, basic, "FETCHGATE_UPSTREAM")
		assert.Contains(t, name, result.Stderr, "warning: PLAIN holds the parent proxy's login")
	}

	wrapped := options(s, nil).RunCmd(t, "--upstream-proxy", url, "--no-isolate", "true").
		Under(rig.Need(t, "timeout"), "20")
	assert.Contains(t, "the warnings", rig.Run(t, wrapped).Stderr,
		"export FETCHGATE_UPSTREAM_PROXY instead", "--no-isolate the command can read")
}

func TestFailuresHintAtTheMissingFlag(t *testing.T) {
	s := newSite(t)
	parent := newMockParent(t, s, "")
	inherited := []string{"HTTPS_PROXY=http://" + login + parent.addr}
	o := s.Options()
	o.Policy = fmt.Sprintf("version: 1\nallow: [{host: \"*.corp.test\", ports: [%d], "+
		"addresses: [127.0.0.2/32]}]\n", s.Port)
	s.DNS.Set("closed.corp.test", "127.0.0.2")
	s.DNS.SetAnswer("failing.corp.test", rig.Answer{Rcode: 2})
	for _, c := range []struct {
		host, reason, hint string
		env                []string
	}{
		{"closed", "connect_failed", "give --upstream-proxy", inherited},
		{"failing", "dns_failure", "give --upstream-proxy", inherited},
		{"unknown", "unresolvable", "give --upstream-proxy", inherited},
		{"unknown", "unresolvable", "give --upstream-names",
			[]string{"FETCHGATE_UPSTREAM_PROXY=http://" + parent.addr}},
		{"closed", "connect_failed", "", nil},
	} {
		log := filepath.Join(t.TempDir(), "audit.jsonl")
		url := "https://" + s.At(c.host+".corp.test")
		o.Env = c.env
		result := rig.Run(t, o.RunCmd(t, "--audit-log", log, rig.Need(t, "curl"), "-s", url))
		for _, text := range []string{result.Stderr, rig.ReadFile(t, log)} {
			assert.Contains(t, c.host, text, c.reason, c.hint)
			assert.Equal(t, "whether there is a hint", strings.Contains(text, "--upstream"), c.hint != "")
			assert.Lacks(t, c.host, text, password)
		}
	}
	assert.Equal(t, "the heads", parent.asked(), "")
}
