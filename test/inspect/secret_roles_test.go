package inspect

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const factoryHasKey = "secrets: {KEY: " + rig.Host + "}"

// showKey is an origin that has kept the key, and shows it to anyone.
func showKey(w http.ResponseWriter, r *http.Request) {
	r.Header.Set("Authorization", "Bearer "+keyValue)
	echoCredentialEverywhere(w, r)
}

func TestEchoIsMaskedForARoleWithoutTheSecret(t *testing.T) {
	t.Parallel()
	for name, rest := range map[string]string{
		"another role has it":     roles("", factoryHasKey),
		"that role cannot log in": "roles:\n  scout: {token_env: SCOUT_TOKEN}\n  factory: {" + factoryHasKey + "}\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewSite(t, showKey)
			// The entry alone would give the scout a tunnel that the proxy does not read.
			p := serveKey(t, s, allow(s, writable)+rest)
			eachAgent(t, p.As("scout"), func(t *testing.T, a agent) {
				got := a.fetch(t, request{})
				assert.Contains(t, "body", got.body, starsFor(keyValue))
				assert.Lacks(t, "answer", got.String(), keyValue)
			})
		})
	}
}

func TestRoleWithoutTheSecretKeepsItsLoginButGetsNoRangeOrUpgrade(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	a := newAgent(t, serveKey(t, s, allow(s, writable)+roles("", factoryHasKey)).As("scout"), rig.HTTP1)
	got := a.arrives(t, sending("Authorization: Bearer its-own", "Cookie: a=1", "Range: bytes=0-3"))
	assert.Equal(t, "login", sentCredential(got), "its-own")
	assert.Equal(t, "cookie", got.Header.Get("Cookie"), "a=1")
	assert.Equal(t, "range", got.Header.Get("Range"), "")
	a.wantStopped(t, sending("Connection: Upgrade", "Upgrade: websocket"), badMethod)
}

func TestUnusableSecretOfARoleThatCannotLogInStopsNothing(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	policy := allow(s, writable) + "roles:\n  scout: {token_env: SCOUT_TOKEN}\n  factory: {" + factoryHasKey + "}\n"
	newAgent(t, serveKey(t, s, policy, "KEY=short").As("scout"), rig.HTTP1).arrives(t, request{})
}

func TestReloadThatGivesAnotherRoleASecretCutsWhatIsUnmasked(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, feed(nil))
	p := serveKey(t, s, allow(s, opaque)+roles("", "")).As("scout")
	unread := tunnel(t, p).TLS(t, s.CA.ClientConfig(rig.Host))
	p.Reload(t, allow(s, writable)+roles("", factoryHasKey), rig.Reloaded)
	unread.Rest(t)

	p.Reload(t, allow(s, inspected)+roles("", ""), rig.Reloaded)
	inFlight := newAgent(t, p, rig.HTTP2).start(t, request{path: "/feed"}, io.Discard)
	p.Reload(t, allow(s, inspected)+roles("", factoryHasKey), rig.Reloaded)
	_, err := io.ReadAll(inFlight.Body)
	assert.Equal(t, "the answer was cut", err != nil && !os.IsTimeout(err), true)
}
