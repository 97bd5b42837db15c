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
			p := serveKey(t, s, allow(s, opaque)+rest)
			p.as("scout").eachAgent(t, func(t *testing.T, a agent) {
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
	a := serveKey(t, s, allow(s, opaque)+roles("", factoryHasKey)).as("scout").agent(t, h1)
	got := a.arrives(t, sending("Authorization: Bearer its-own", "Cookie: a=1", "Range: bytes=0-3"))
	assert.Equal(t, "login", sentCredential(got), "its-own")
	assert.Equal(t, "cookie", got.Header.Get("Cookie"), "a=1")
	assert.Equal(t, "range", got.Header.Get("Range"), "")
	a.wantStopped(t, sending("Connection: Upgrade", "Upgrade: websocket"), badMethod)
}

func TestUnusableSecretOfARoleThatCannotLogInStopsNothing(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	policy := allow(s, opaque) + "roles:\n  scout: {token_env: SCOUT_TOKEN}\n  factory: {" + factoryHasKey + "}\n"
	serveKey(t, s, policy, "KEY=short").as("scout").agent(t, h1).arrives(t, request{})
}

func TestReloadThatGivesAnotherRoleASecretCutsWhatIsUnmasked(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, feed(nil))
	p := serveKey(t, s, allow(s, opaque)+roles("", "")).as("scout")
	unread := p.tunnel(t).TLS(t, s.CA.ClientConfig(rig.Host))
	p.reload(t, allow(s, opaque)+roles("", factoryHasKey), reloaded)
	unread.Rest(t)

	p.reload(t, allow(s, inspected)+roles("", ""), reloaded)
	inFlight := p.agent(t, h2).start(t, request{path: "/feed"}, io.Discard)
	p.reload(t, allow(s, inspected)+roles("", factoryHasKey), reloaded)
	_, err := io.ReadAll(inFlight.Body)
	assert.Equal(t, "the answer was cut", err != nil && !os.IsTimeout(err), true)
}
