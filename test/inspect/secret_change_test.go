package inspect

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func keyInFile(path string) string {
	return "secrets: {KEY: {hosts: " + rig.Host + ", file: '" + path + "'}}\n"
}

func TestRotationScrubsBothValues(t *testing.T) {
	t.Parallel()
	pieces := make(relayedStream)
	s := rig.NewSite(t, pieces.serve)
	file := rig.WriteFile(t, "key", "")
	policy := allow(s, writable) + keyInFile(file)
	p := serveKey(t, s, policy)
	eachAgent(t, p, func(t *testing.T, a agent) {
		older := "older-value-" + string(a.way)
		newer := "newer-value-" + string(a.way)
		rig.ReplaceFile(t, file, "\ufeff"+older+"\r\n")
		assert.Equal(t, "before", sentCredential(a.arrives(t, withKey("/"))), older)
		inFlight := a.start(t, withKey("/?packing=plain"), io.Discard)
		pieces.step(t, inFlight, "<\n"+older[:6], "<\n")

		rig.ReplaceFile(t, file, newer)
		assert.Equal(t, "after", sentCredential(a.arrives(t, withKey("/"))), newer)
		pieces.step(t, inFlight, older[6:]+"\n", starsFor(older)+"\n")
		// A stream, such as of the origin's own log, may show what later requests send.
		pieces.step(t, inFlight, newer+"\n", starsFor(newer)+"\n")
		pieces.end(t, inFlight)

		p.Reload(t, policy+"# "+string(a.way), rig.Reloaded)
		later := a.start(t, withKey("/?packing=plain"), io.Discard)
		pieces.step(t, later, older+newer+"\n", starsFor(older+newer)+"\n")
		pieces.end(t, later)
	})

	stopAndSearch(t, p, "older-value", "newer-value")
}

func TestSpoiltFileStopsTheSwapUntilItIsMended(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	file := rig.WriteFile(t, "key", keyValue)
	p := serveKey(t, s, allow(s, writable)+keyInFile(file))
	a := newAgent(t, p, rig.HTTP2)
	for text, message := range map[string]string{
		"Zq8-7by":              "shorter than 8 bytes",
		"Zq8-7by\nsecond line": "a line break",
		"\n":                   "missing or empty",
	} {
		rig.ReplaceFile(t, file, text)
		a.wantStopped(t, withKey("/"), secretMissing)
		p.AwaitStderr(t, message, 1)
		rig.ReplaceFile(t, file, "8-bytes!")
		assert.Equal(t, "mended", sentCredential(a.arrives(t, withKey("/"))), "8-bytes!")
	}
	assert.Must(t, os.Remove(file))
	p.AwaitStderr(t, "missing or empty", 2)
	a.wantStopped(t, withKey("/"), secretMissing)
	stopAndSearch(t, p, "Zq8-7by", "8-bytes!")
}

func TestShortValueStopsAStartAndAReload(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const short = "SHORT= Zq8-7by \n"
	policy := allow(s, writable) + "secrets: {SHORT: origin.test}\n"
	o := rig.Options{Policy: policy, CADir: rig.NewCADir(t), Env: []string{short}}
	got := rig.Run(t, o.ServeCmd(t))
	assert.Equal(t, "serve fails", got.Code > 0, true)
	assert.Contains(t, "error", got.Stderr, "policy.yml:4", "SHORT", "8 bytes", "hint: ")
	assert.Lacks(t, "error", got.Stderr, "Zq8-7by")

	p := serveKey(t, s, allow(s, writable)+keyOnSite, short)
	p.Reload(t, policy, rig.ReloadFailed)
	assert.Equal(t, "login", sentCredential(newAgent(t, p, rig.HTTP1).arrives(t, withKey("/"))), keyValue)
	stopAndSearch(t, p, "Zq8-7by")
}

func TestHostOfAnUnsetSecretStaysGuarded(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serveKey(t, s, allow(s, writable)+"secrets: {KEY: origin.test, UNSET: origin.test}\n")
	assert.Lacks(t, "messages while the host has another secret", p.Stderr(), "UNSET")
	p.Reload(t, allow(s, writable)+"secrets: {UNSET: origin.test}\n", rig.Reloaded)
	assert.Contains(t, "messages", p.Stderr(), "warning: ", ":4: the secret UNSET is unset")
	eachAgent(t, p, func(t *testing.T, a agent) {
		a.wantStopped(t, sending("X-Api-Key: sk-another-account"), foreignCredential)
		a.wantStopped(t, sending("X-Api-Key: fetchgate-placeholder-UNSET"), secretMissing)
		assert.Equal(t, "cookie", a.arrives(t, sending("Cookie: a=1")).Header.Get("Cookie"), "")
	})
}

func TestReloadThatAddsASecretCutsWhatIsUnguarded(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, feed(nil))
	p := serveKey(t, s, allow(s, opaque))
	unread := tunnel(t, p).TLS(t, s.CA.ClientConfig(rig.Host))
	p.Reload(t, allow(s, writable)+keyOnSite, rig.Reloaded)
	unread.Rest(t)

	eachAgent(t, p, func(t *testing.T, a agent) {
		p.Reload(t, allow(s, inspected), rig.Reloaded)
		idle := openSession(t, p, rig.HTTP1)
		inFlight := a.start(t, request{path: "/feed"}, io.Discard)
		p.Reload(t, allow(s, inspected)+keyOnSite, rig.Reloaded)
		_, err := io.ReadAll(inFlight.Body)
		assert.Equal(t, "the answer was cut", err != nil && !os.IsTimeout(err), true)
		refusal := idle.ask(t, sending("X-Api-Key: sk-another-account"))
		assert.Contains(t, "in an open tunnel", refusal.Body, foreignCredential)
		assert.Equal(t, "login", sentCredential(a.arrives(t, withKey("/"))), keyValue)
	})
}

func TestReloadThatRemovesASecretStopsTheSwapButNotTheScrubbing(t *testing.T) {
	t.Parallel()
	pieces := make(relayedStream)
	s := rig.NewSite(t, pieces.serve)
	p := serveKey(t, s, allow(s, inspected))
	eachAgent(t, p, func(t *testing.T, a agent) {
		p.Reload(t, allow(s, inspected)+keyOnSite, rig.Reloaded)
		idle := openSession(t, p, rig.HTTP2)
		inFlight := a.start(t, withKey("/?packing=gzip"), io.Discard)
		p.Reload(t, allow(s, inspected), rig.Reloaded)
		pieces.step(t, inFlight, keyValue+"\n", starsFor(keyValue)+"\n")
		pieces.end(t, inFlight)

		assert.Equal(t, "in an open tunnel", idle.ask(t, withKey("/")).Code, http.StatusOK)
		all := s.Origin.Requests()
		assert.Equal(t, "login", sentCredential(all[len(all)-1]), keyPlaceholder)
	})
}

func TestReloadThatChangesASecretScrubsItsNewAndOldForms(t *testing.T) {
	t.Parallel()
	pieces := make(relayedStream)
	s := rig.NewSite(t, pieces.serve)
	p := serveKey(t, s, allow(s, writable)+keyOnSite)
	a := newAgent(t, p, rig.HTTP2)
	inFlight := a.start(t, withKey("/?packing=plain"), io.Discard)
	const moved = "value-from-a-file"
	p.Reload(t, allow(s, writable)+keyInFile(rig.WriteFile(t, "key", moved)), rig.Reloaded)
	pieces.step(t, inFlight, keyValue+moved+"\n", starsFor(keyValue+moved)+"\n")
	pieces.end(t, inFlight)

	later := a.start(t, withKey("/?packing=plain"), io.Discard)
	pieces.step(t, later, keyValue+moved+"\n", starsFor(keyValue+moved)+"\n")
	pieces.end(t, later)
}
