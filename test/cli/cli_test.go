package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestExitStatus(t *testing.T) {
	t.Parallel()
	good := rig.WriteFile(t, "good.yml", "version: 1\n")
	bad := rig.WriteFile(
		t,
		"bad.yml",
		"version: 1\nallow:\n  - host: origin.test\n    prts: [8443]\n",
	)
	missing := filepath.Join(t.TempDir(), "missing", "file")
	taken := rig.Listen(t, "127.0.0.1:0").Addr().String()
	serve := func(args ...string) []string { return rig.Options{Args: args}.ServeCmd(t).Args }
	for name, tt := range map[string]struct {
		args   []string
		code   int
		stderr string
	}{
		"unknown command":      {[]string{"srve"}, 2, "srve"},
		"unknown flag":         {serve("--policy", good, "--lisen", "x"), 2, "--lisen"},
		"stray argument":       {serve("--policy", good, "stray"), 2, "stray"},
		"serve without policy": {serve(), 2, "--policy"},
		"check without policy": {[]string{"check", "--no-resolve", "origin.test"}, 2, "--policy"},
		"missing policy":       {serve("--policy", missing), 2, missing},
		"serve a bad policy":   {serve("--policy", bad), 2, "bad.yml:4"},
		"check a bad policy":   {[]string{"check", "--policy", bad}, 2, "bad.yml:4"},
		"bad pattern":          {serve("--allow", "*.com"), 2, "*.com"},
		"bad name server":      {serve("--policy", good, "--dns", "not an address"), 2, "not an address"},
		"bad duration":         {serve("--policy", good, "--idle-timeout", "soon"), 2, "idle-timeout"},
		"negative duration":    {serve("--policy", good, "--header-timeout", "-1s"), 2, "header-timeout"},
		"bad --resolve":        {[]string{"check", "--policy", good, "--resolve", "origin.test", "origin.test"}, 2, "resolve"},
		"port in use":          {serve("--policy", good, "--listen", taken), 1, taken},
		"log cannot be opened": {serve("--policy", good, "--audit-log", missing), 1, missing},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := rig.Fetchgate(t, tt.args...)
			assert.Equal(t, "exit status", got.Code, tt.code)
			assert.Contains(t, "standard error", got.Stderr, tt.stderr)
			assert.Equal(t, "standard output", got.Stdout, "")
		})
	}
}

func TestHelpHasExamples(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"serve", "check"} {
		got := rig.Fetchgate(t, command, "--help")
		assert.Equal(t, "exit status", got.Code, 0)
		assert.Contains(t, "help", got.Stdout, "Example", "fetchgate "+command+" --")
	}
}

func TestNoDefaultPolicyFile(t *testing.T) {
	t.Parallel()
	planted := rig.WriteFile(t, "fetchgate.yml", "version: 1\nallow: [origin.test]\n")
	got := rig.Run(t, rig.Cmd{
		Path: rig.Binary(
			t,
			"fetchgate",
		),
		Args: []string{"check", "--no-resolve", "origin.test"},
		Dir:  filepath.Dir(planted),
	})
	assert.Equal(t, "exit status", got.Code, 2)
}

func TestServeReadsVariables(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	p := rig.StartProxy(t, rig.Cmd{Args: []string{"serve", "--dns", s.DNS.Addr}, Env: []string{
		"FETCHGATE_LISTEN=127.0.0.1:0",
		"FETCHGATE_POLICY=" + rig.WriteFile(t, "policy.yml", s.Policy()),
		"FETCHGATE_AUDIT_LOG=" + log,
	}})
	assert.Equal(t, "listens on the default port", strings.HasSuffix(p.Addr, ":3128"), false)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
	p.Stop(t)
	rig.WantRecords(t, rig.ReadRecords(t, log), "connect allow", "close")
}

func TestVariablesAndFlags(t *testing.T) {
	t.Parallel()
	const allow = "FETCHGATE_ALLOW=a.test,b.test"
	for name, tt := range map[string]struct {
		env, args string
		code      int
	}{
		"commas part repeats":  {allow, "check --no-resolve a.test b.test", 0},
		"the flag wins":        {allow, "check --no-resolve --allow c.test c.test", 0},
		"and replaces":         {allow, "check --no-resolve --allow c.test a.test", 1},
		"a bad value is usage": {"FETCHGATE_IDLE_TIMEOUT=soon", "serve --listen 127.0.0.1:0 --allow a.test --dns " + rig.NewDNS(t).Addr, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := rig.Run(
				t,
				rig.Cmd{
					Path: rig.Binary(t, "fetchgate"),
					Args: strings.Fields(tt.args),
					Env:  []string{tt.env},
				},
			)
			assert.Equal(t, "exit status", got.Code, tt.code)
		})
	}
}

func TestPolicyFlagCannotBeDroppedSilently(t *testing.T) {
	t.Parallel()
	file := rig.WriteFile(t, "policy.yml", "version: 1\n")
	for _, flags := range [][]string{{"--policy", ""}, {"--policy", file, "--policy", file}} {
		r := rig.Fetchgate(t, append([]string{"check", "--allow", "a.test"}, flags...)...)
		assert.Equal(t, "exit status", r.Code, 2)
		assert.Contains(t, "the message", r.Stderr, "--policy")
	}
}

func TestCheckHintsAtAMissingScheme(t *testing.T) {
	t.Parallel()
	assert.Contains(
		t,
		"the verdict",
		rig.Fetchgate(t, "check", "--allow", "a.test", "--no-resolve", "a.test/news").Stdout,
		"write https://a.test/news",
	)
}
