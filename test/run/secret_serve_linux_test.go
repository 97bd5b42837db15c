package run

import (
	"os"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The namespace has only loopback, so listening on every address exposes nothing.
func TestServeKeepsSecretsOffAnOpenListener(t *testing.T) {
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const open = "version: 1\nallow: [origin.test]\n"
	const withSecret = open + "secrets: {KEY: origin.test}\n"
	const refusal = "secrets and no roles"
	dir := rig.NewCADir(t)
	env := []string{"KEY=" + secretValue, "TOKEN=" + otherValue}
	distrusting := append([]string{"FETCHGATE_TRUST_LOOPBACK=false"}, env...)
	everywhere := []string{"--listen", "0.0.0.0:0"}

	got := rig.Run(t, rig.Options{Policy: withSecret, CADir: dir, Env: distrusting, Args: everywhere}.ServeCmd(t))
	assert.Equal(t, "exit status", got.Code, 2)
	assert.Contains(t, "message", got.Stderr, refusal)

	rig.Serve(t, rig.Options{Policy: withSecret, CADir: dir, Env: env})

	withRole := withSecret + "roles: {ci: {token_env: TOKEN}}\n"
	p := rig.Serve(t, rig.Options{Policy: withRole, CADir: dir, Env: distrusting, Args: everywhere})
	assert.Must(t, os.WriteFile(p.PolicyFile, []byte(withSecret), 0o600))
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, refusal, 1)
	assert.Contains(t, "message", p.Stderr(), "reload failed")
}

func TestServeWarnsThatNobodyCanLogIn(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, rig.Options{Policy: "version: 1\nroles: {ci: {allow: [origin.test]}}\n"})
	assert.Contains(t, "warning", p.Stderr(), "nobody can log in")
}
