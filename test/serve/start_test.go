package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	keyForSite      = "secrets:\n  KEY: {hosts: origin.test}\n"
	keyValue        = "KEY=a-value-that-is-long-enough"
	distrustLocals  = "FETCHGATE_TRUST_LOOPBACK=false"
	rolesShareToken = "the roles factory and scout share a token"
)

func compact(text string) string { return strings.Join(strings.Fields(text), "") }

func buildBacklog(t *testing.T, site rig.WireSite, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Cmd{Path: rig.Binary(t, "build-backlog"), Args: args, Dir: site.Dir})
}

// wantNoStart requires serve to exit as it does for a bad policy, and to say each of parts.
func wantNoStart(t *testing.T, o rig.Options, parts ...string) {
	t.Helper()
	p := rig.Start(t, o.ServeCmd(t))
	rig.Eventually(t, "serve to start or stop", func() bool { return p.Exited() || strings.Contains(p.Stderr(), "listening on") })
	if !p.Exited() {
		t.Fatal("serve started")
	}
	assert.Equal(t, "status", p.Wait(t).Code, 2)
	assert.Contains(t, "the message", p.Stderr(), parts...)
}

func TestFailedTestStopsAStartAndAReload(t *testing.T) {
	t.Parallel()
	const failure = "policy.yml:4: the policy fails 1 of its 2 tests"
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t)
	o := s.Options()
	o.Policy = "version: 1\ntests:\n- {url: 'https://a.test/', want: deny}\n- {url: 'https://b.test/', want: allow}\n"

	wantNoStart(t, o, failure, "https://b.test/: got not_allowlisted, want allow", "hint: mend the entry or the test")
	p.Reload(t, o.Policy, rig.ReloadFailed)
	assert.Contains(t, "the reload's message", p.Stderr(), failure)
	rig.WantEcho(t, rig.OpenTLS(t, p, s))

	ran := rig.Run(t, o.RunCmd(t, "--", "echo", "started"))
	assert.Equal(t, "the command's output", ran.Stdout, "")
	assert.Contains(t, "run's message", ran.Stderr, failure)
	built := buildBacklog(t, rig.NewWireSite(t), "--no-resolve", "--apply", "--policy", p.PolicyFile)
	assert.Equal(t, "build-backlog's status", built.Code, 2)
	assert.Contains(t, "build-backlog's message", built.Stderr, failure)
	checked := rig.Check(t, o.Policy, "")
	assert.Equal(t, "check's status", checked.Code, 1)
	assert.Contains(t, "check's report", checked.Stdout, "1 passed, 1 failed")
}

func TestTestsAreJudgedAsThisServeWouldJudge(t *testing.T) {
	t.Parallel()
	const post = "version: 1\nallow: [a.test]\ntests: [{url: 'https://a.test/', method: POST, want: %s}]\n"
	refused := rig.Options{Policy: fmt.Sprintf(post, "deny")}
	allowed := rig.Options{Policy: fmt.Sprintf(post, "allow")}
	wantNoStart(t, refused, "got allow, want deny", "only if requests are read", "--ca-dir")
	withoutCA := rig.Serve(t, allowed)
	built := buildBacklog(t, rig.NewWireSite(t), "--no-resolve", "--policy", withoutCA.PolicyFile)
	assert.Equal(t, "build-backlog's status", built.Code, 0)

	wantNoStart(t, rig.Options{
		Policy: "version: 1\nallow: [a.test]\ntests: [{url: 'https://a.test/', resolves: [10.0.0.1], want: deny}]\n",
		Args:   []string{"--upstream-proxy", "http://127.0.0.1:1", "--upstream-names"},
	}, "got allow, want deny", "remove the tests that have resolves")

	refused.CADir = rig.NewCADir(t)
	allowed.CADir = refused.CADir
	rig.Serve(t, refused)
	wantNoStart(t, allowed, "got method_not_allowed, want allow", "admits only reading", "give the entry methods")
}

func TestSharedTokenStopsAStartAndAReload(t *testing.T) {
	t.Parallel()
	file := "token_file: " + rig.WriteFile(t, "tokens", "another\nthe-same\n")
	copied := "token_file: " + rig.WriteFile(t, "copy", "the-same\n")
	s := rig.TLSSite(t, rig.Echo)
	o := s.Options()
	o.Env = []string{"A=the-same", "B=the-same\n"}
	p := rig.Serve(t, o)
	for _, keys := range [][2]string{
		{"token_env: A", "token_env: A"},
		{"token_env: A", "token_env: B"},
		{"token_env: A", file},
		{file, file},
		{file, copied},
	} {
		o.Policy = s.Policy() + fmt.Sprintf("roles:\n  factory: {%s}\n  scout: {%s}\n", keys[0], keys[1])
		wantNoStart(t, o, rolesShareToken, "hint: give each role a token of its own")
		p.Reload(t, o.Policy, rolesShareToken)
		if keys[0] == keys[1] {
			checked := rig.Check(t, o.Policy, "")
			assert.Equal(t, "check's status", checked.Code, 1)
			assert.Contains(t, "check's report", checked.Stdout, "FAIL", rolesShareToken, "is valid")
		}
	}
	assert.Lacks(t, "the messages", p.Stderr(), rig.Reloaded, "the-same")
}

func TestTokenThatBecomesSharedLogsInAsNeither(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "own\n")
	factory := p.streamAs(t, "factory", factoryToken)
	scout := p.streamAs(t, "scout", "own")

	rig.ReplaceFile(t, p.tokenFile, "own\n"+factoryToken+"\n")
	assert.Equal(t, "as the scout", p.statusOf(t, "scout", factoryToken), 407)
	assert.Equal(t, "as the factory", p.statusOf(t, "factory", factoryToken), 407)
	factory.Rest(t)
	p.AwaitStderr(t, rolesShareToken, 1)
	rig.WantEcho(t, scout)

	rig.ReplaceFile(t, p.tokenFile, "own\n")
	rig.Eventually(t, "the token to work again", func() bool { return p.statusOf(t, "factory", factoryToken) == 200 })
	assert.Equal(t, "messages", strings.Count(p.Stderr(), rolesShareToken), 1)
}

func TestSecretsWithoutRolesNeedTrustLoopback(t *testing.T) {
	t.Parallel()
	const fault = "policy.yml:5: the policy has secrets and no roles"
	s := rig.NewSite(t, nil)
	o := s.Options()
	o.CADir = rig.NewCADir(t)
	o.Env = []string{keyValue, distrustLocals}
	p := rig.Serve(t, o)

	o.Policy += keyForSite
	wantNoStart(t, o, fault, "add a role", "--trust-loopback")
	p.Reload(t, o.Policy, fault)
	assert.Lacks(t, "the messages", p.Stderr(), rig.Reloaded)
	checked := rig.Check(t, o.Policy, "")
	assert.Equal(t, "check's status", checked.Code, 0)
	assert.Contains(t, "check's report", checked.Stdout, "--trust-loopback")

	o.Args = []string{"--trust-loopback"}
	rig.Serve(t, o).Ask(t, rig.Get(s.URL("/"), "Authorization: Bearer fetchgate-placeholder-KEY"))
	assert.Equal(t, "at the origin", s.Origin.Requests()[0].Header.Get("Authorization"), "Bearer a-value-that-is-long-enough")
}
