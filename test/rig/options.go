package rig

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// Options say how to start fetchgate serve or fetchgate run. [Site.Options] fills them in.
type Options struct {
	Site       *Site             // whom the helpers of [Proxy] ask for
	Policy     string            // the text of the policy
	PolicyFile string            // a file of the test's own, in place of Policy
	DNS        string            // a loopback name server; "" starts one that knows no name
	CA         *CA               // whom it trusts to vouch for origins
	CADir      string            // from [NewCADir], for a serve that inspects
	Tokens     map[string]string // by role; the scout's is put in SCOUT_TOKEN
	Args       []string
	Env        []string
	Stdout     io.Writer // default: kept for [Proxy.Records]
}

// ServeCmd returns the command that [Serve] starts, for a test that wraps it or wants it to fail.
func (o Options) ServeCmd(t testing.TB) Cmd {
	t.Helper()
	start := []string{"serve", "--listen", "127.0.0.1:0"}
	if o.CADir != "" {
		start = append(start, "--ca-dir", o.CADir)
	}
	if o.CA != nil {
		o.Env = append([]string{"SSL_CERT_DIR=" + filepath.Dir(o.CA.File)}, o.Env...)
	}
	// A test's clients are all its own, so its secrets need no roles. Options.Env can take this back.
	o.Env = append([]string{"FETCHGATE_TRUST_LOOPBACK=true"}, o.Env...)
	return o.cmd(t, start...)
}

// RunCmd returns a fetchgate run whose command line ends in args.
func (o Options) RunCmd(t testing.TB, args ...string) Cmd {
	t.Helper()
	o.Args = slices.Concat(o.Args, args)
	return o.cmd(t, "run")
}

func (o Options) cmd(t testing.TB, start ...string) Cmd {
	t.Helper()
	if o.DNS == "" {
		o.DNS = NewDNS(t).Addr
	}
	args := append(start, "--dns", o.DNS)
	if file := o.policyFile(t); file != "" {
		args = append(args, "--policy", file)
	}
	var env []string
	if o.CA != nil {
		env = append(env, "SSL_CERT_FILE="+o.CA.File)
	}
	for role, token := range o.Tokens {
		env = append(env, strings.ToUpper(role)+"_TOKEN="+token)
	}
	return Cmd{
		Path:   Binary(t, "fetchgate"),
		Args:   append(args, o.Args...),
		Env:    append(env, o.Env...),
		Stdout: o.Stdout,
	}
}

// policyFile returns "" if there is no policy.
func (o Options) policyFile(t testing.TB) string {
	t.Helper()
	if o.PolicyFile == "" && o.Policy != "" {
		return WriteFile(t, "policy.yml", o.Policy)
	}
	return o.PolicyFile
}

// NewCADir returns a new folder that fetchgate ca init has made.
func NewCADir(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "ca")
	if got := Fetchgate(t, "ca", "init", "--ca-dir", dir); got.Code != 0 {
		t.Fatalf("ca init exited with %d: %s", got.Code, got.Stderr)
	}
	return dir
}

// Check runs fetchgate check with a loopback name server that it must not need.
func Check(t *testing.T, policy, stdin string, args ...string) Result {
	t.Helper()
	server := NewDNS(t)
	args = append(
		[]string{"check", "--dns", server.Addr, "--policy", WriteFile(t, "policy.yml", policy)},
		args...)
	got := Run(t, Cmd{Path: Binary(t, "fetchgate"), Args: args, Stdin: stdin})
	assert.Equal(t, "DNS queries", fmt.Sprint(server.Queries()), "[]")
	return got
}
