package inspect

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// run runs fetchgate run, with the site's CA as the system's roots unless env says otherwise.
func run(t *testing.T, s *rig.Site, policy string, env []string, args ...string) rig.Result {
	t.Helper()
	o := s.Options()
	o.Policy = policy
	o.Env = env
	got := rig.Run(t, o.RunCmd(t, args...))
	if strings.Contains(got.Stderr, "cannot isolate") {
		rig.Unavailable(t, got.Stderr)
	}
	return got
}

func TestRunTakesARoleWithoutAToken(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	policy := allow(s, readOnly) + roles("", "allow: ["+entry(s, "methods: [POST]")+"]")
	log := rig.WriteFile(t, "audit.jsonl", "")
	post := func(role string) rig.Result {
		return run(t, s, policy, nil, "--role", role, "--fail-on-deny", "--audit-log", log, "--", rig.Need(t, "curl"), "-sS", "-d", "data", s.URL("/"+role))
	}
	assert.Equal(t, "factory", post("factory"), rig.Result{Stdout: rig.Greeting})
	assert.Equal(t, "role", rig.ReadRecords(t, log)[1].Role, "factory")
	for _, role := range []string{"scout", ""} {
		got := post(role)
		assert.Equal(t, "exit status", got.Code, 3)
		assert.Contains(t, "summary", got.Stderr, badMethod, rig.Host)
	}
	unknown := post("nobody")
	assert.Equal(t, "exit status", unknown.Code, 125)
	assert.Contains(t, "error", unknown.Stderr, "nobody", "factory, scout")
	assert.Equal(t, "at the origin", seen(s), "POST /factory")
}

func TestRunHasTheRolesLimits(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	got := run(t, s, allow(s, readOnly)+roles("limits: {rate: 2/h}", ""), nil, "--role", "scout", "--", rig.Need(t, "curl"), "-sS", s.URL("/a"), s.URL("/b"))
	assert.Contains(t, "output", got.Stdout, rig.Greeting, overLimit)
	assert.Equal(t, "at the origin", seen(s), "GET /a")
}

func TestRunKeepsTokensFromTheCommand(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 1)
	env := []string{
		"SCOUT_TOKEN=" + tokens["scout"], "FACTORY_TOKEN=" + tokens["factory"] + "\n",
		"COPY=a" + tokens["factory"], "HTTPS_PROXY=http://scout:" + tokens["scout"] + "@127.0.0.1:1", "KEPT=1",
	}
	got := run(t, s, allow(s, opaque)+roles("", ""), env, "--role", "scout", "--env", "COPY", "--env", "KEPT",
		"--", "sh", "-c", "env; cat /proc/$PPID/environ")
	wantNoToken(t, "output", got.Stdout+got.Stderr)
	assert.Contains(t, "environment", got.Stdout, "KEPT=1")
	assert.Contains(t, "warning", got.Stderr, "COPY holds the token of factory")

	got = run(t, s, allow(s, opaque)+roles("", ""), []string{"SCOUT_TOKEN=1", "KEPT=1"},
		"--env", "SCOUT_*", "--env", "KEPT", "--", "env")
	assert.Lacks(t, "environment", got.Stdout, "SCOUT_TOKEN")
	assert.Contains(t, "environment", got.Stdout, "KEPT=1")
}

// lastCertificate returns the last certificate in a bundle, and how many it has.
func lastCertificate(t *testing.T, bundle string) (cert *x509.Certificate, n int) {
	t.Helper()
	var last []byte
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		last, n = block.Bytes, n+1
	}
	cert, err := x509.ParseCertificate(last)
	assert.Must(t, err)
	return cert, n
}

func TestRunHasACAOfItsOwn(t *testing.T) {
	t.Parallel()
	s, tmp := rig.SiteAt(t, 1), t.TempDir()
	policy := allow(s, readOnly) + "  - {host: open.test, inspect: false}\n" + roles(`allow: [{host: "*.a_b.test", inspect: true}]`, "allow: [{host: factory.test, inspect: true}]")
	output := func(script string) string {
		return run(t, s, policy, []string{"TMPDIR=" + tmp}, "--role", "scout", "--", "sh", "-c", script).Stdout
	}
	// A confined command may be granted any host, so only another's CA can be limited.
	unconfined := run(t, s, policy, []string{"TMPDIR=" + tmp}, "--role", "scout", "--confine=false", "--",
		"sh", "-c", `cat "$SSL_CERT_FILE"`)
	first, _ := lastCertificate(t, unconfined.Stdout)
	assert.Equal(t, "permitted names", strings.Join(first.PermittedDNSDomains, " "), "a_b.test "+rig.Host)
	assert.Equal(t, "critical", first.PermittedDNSDomainsCritical, true)
	assert.Equal(t, "excluded address ranges", len(first.ExcludedIPRanges), 2)
	second, _ := lastCertificate(t, output(`cat "$SSL_CERT_FILE"`))
	assert.Equal(t, "two runs share a key", string(first.RawSubjectPublicKeyInfo) == string(second.RawSubjectPublicKeyInfo), false)

	written := output(`env; find "$TMPDIR" "$HOME" -type f -exec cat {} +`)
	assert.Contains(t, "files", written, "CERTIFICATE")
	assert.Lacks(t, "files", written, "PRIVATE KEY")
	left, err := os.ReadDir(tmp)
	assert.Must(t, err)
	assert.Equal(t, "files left behind", len(left), 0)
}

func TestRunKeepsTheSystemsRoots(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil, rig.Host, "open.test")
	policy := allow(s, readOnly) + "  - " + strings.Replace(entry(s, opaque), rig.Host, "open.test", 1) + "\n"
	got := run(t, s, policy, nil, "--", rig.Need(t, "curl"), "-sS", s.URL("/"), "https://"+s.At("open.test")+"/")
	assert.Equal(t, "pages", got.Stdout, rig.Greeting+rig.Greeting)

	system, err := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	if err != nil {
		rig.Unavailable(t, err.Error())
	}
	_, roots := lastCertificate(t, string(system))
	_, trusted := lastCertificate(t, run(t, s, policy, []string{"SSL_CERT_FILE="}, "--", "sh", "-c", `cat "$SSL_CERT_FILE"`).Stdout)
	assert.Equal(t, "trusted certificates", trusted, roots+1)
}
