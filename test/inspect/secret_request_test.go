package inspect

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	foreignCredential = "foreign_credential"
	secretMissing     = "secret_missing"
	secretLeak        = "secret_leak"
)

// credentialNames end with the one that vaultKey adds.
var credentialNames = []string{
	"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", "X-Auth-Token",
	"X-Vault-Token",
}

const vaultKey = "secrets: {KEY: {hosts: " + rig.Host + ", header: x-vault-token}}\n"

func TestPlaceholderIsSwappedInEachHeaderAndScheme(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serveKey(t, s, allow(s, writable)+vaultKey)
	eachAgent(t, p, func(t *testing.T, a agent) {
		for _, name := range credentialNames {
			for _, scheme := range []string{"", "Bearer ", "bearer ", "token ", "Basic "} {
				got := a.arrives(t, sending(name+": "+scheme+keyPlaceholder))
				assert.Equal(t, name, got.Header.Get(name), scheme+keyValue)
			}
		}
	})

	stopAndSearch(t, p, keyValue)
	want := strings.Repeat("allow:KEY ", 3*5*len(credentialNames))
	assert.Equal(t, "records", loggedSecrets(t, p)+" ", want)
}

func TestProxyWritesTheOtherHalfOfABasicLogin(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const secrets = "secrets: {KEY: origin.test, LAB: {hosts: origin.test, user: oauth2}}\n"
	p := serveKey(t, s, allow(s, writable)+secrets, "LAB=glpat-12345")
	eachAgent(t, p, func(t *testing.T, a agent) {
		for sent, want := range map[string]string{
			rig.Basic(keyPlaceholder, ""):                rig.Basic(keyValue, ""),
			rig.Basic(keyPlaceholder, "stolen"):          rig.Basic(keyValue, ""),
			rig.Basic("", keyPlaceholder):                rig.Basic("x-access-token", keyValue),
			rig.Basic("stolen", keyPlaceholder):          rig.Basic("x-access-token", keyValue),
			rig.Basic("me", "fetchgate-placeholder-LAB"): rig.Basic("oauth2", "glpat-12345"),
		} {
			for _, scheme := range []string{"Basic", "basic"} {
				got := a.arrives(t, sending("Authorization: "+scheme+sent[len(scheme):]))
				assert.Equal(t, sent, got.Header.Get("Authorization"), scheme+want[len(scheme):])
			}
		}
	})
}

func TestBothHalvesOfABasicLoginAreSwapped(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, sentCredential(r))
	})
	const public = "pk-lf-Public-4821"
	const secrets = "  - other.test\n" +
		"secrets: {KEY: origin.test, PUBLIC: origin.test, UNSET: origin.test, FAR: other.test}\n"
	login := func(user string) request {
		return sending("Authorization: " + rig.Basic("fetchgate-placeholder-"+user, keyPlaceholder))
	}
	p := serveKey(t, s, allow(s, writable)+secrets, "PUBLIC="+public, "FAR=for-another-host")
	a := newAgent(t, p, rig.HTTP1)
	assert.Equal(t, "login", sentCredential(a.arrives(t, login("PUBLIC"))), bareLogin(public, keyValue))
	const colon = "6" // This digit has no bit of either value.
	assert.Equal(t, "echo", strings.Trim(a.fetch(t, login("PUBLIC")).body, "*="), colon)
	a.wantStopped(t, login("UNSET"), secretMissing)
	p.Await(t, "request error "+secretMissing)
	a.wantStopped(t, login("FAR"), secretLeak)
	a.wantStopped(t, sending("Authorization: "+rig.Basic(keyPlaceholder, "fetchgate-placeholder-FAR")), secretLeak)
	stopAndSearch(t, p, keyValue, public)
	assert.Equal(t, "records", loggedSecrets(t, p),
		"allow:KEY,PUBLIC allow:KEY,PUBLIC secret_missing:UNSET secret_leak:FAR secret_leak:FAR")
}

func TestHarmlessKeyInTheQueryPassesBesideAPlaceholder(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
		got := a.arrives(t, withKey("/?key=SITE"))
		assert.Equal(t, "query", got.URL.RawQuery, "key=SITE")
		assert.Equal(t, "login", sentCredential(got), keyValue)
	})
}

func TestForeignCredentialNeverReachesASecretsHost(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	const theirs = "sk-another-account"
	refused := []request{
		sending("Authorization: Bearer " + theirs),
		sending("Authorization: " + rig.Basic("me", theirs)),
		sending("Authorization: Basic !"),
		sending("Authorization: Bearer " + keyValue),
		sending("Authorization: Bearer fetchgate-placeholder-UNKNOWN"),
		sending("X_Api_Key: " + theirs),
		{path: "/?key=" + theirs},
		sending("X-Api-Key: "+keyPlaceholder, "Authorization: Bearer "+theirs),
		sending("X-Api-Key: "+keyPlaceholder, "X-Api-Key: "+theirs),
		sending("X-Api-Key: "+keyPlaceholder, "X-Api-Key: "+keyPlaceholder),
		sending("X-Api-Key: ", "X-Api-Key: "+theirs),
	}
	for _, name := range credentialNames {
		refused = append(refused, sending(name+": "+theirs))
	}
	for _, key := range []string{
		"api_key", "apikey", "access_token", "oauth_token", "client_secret", "private_token", "$httpHeaders",
		"API_Key", "%61pikey", "a=1&apikey", "a=1;apikey", "apikey[]", "api.key",
	} {
		refused = append(refused, withKey("/?"+key+"="+theirs))
	}
	p := serveKey(t, s, allow(s, writable)+vaultKey+"mode: report\n")
	eachAgent(t, p, func(t *testing.T, a agent) {
		for _, r := range refused {
			a.wantStopped(t, r, foreignCredential)
		}
		got := a.arrives(t, request{path: "/key?monkey=1&q=key"})
		assert.Equal(t, "the login of a request without one", got.Header.Get("Authorization"), "")
	})

	stopAndSearch(t, p, keyValue, theirs)
	want := strings.Repeat(foreignCredential+": ", len(refused)) + "allow: "
	assert.Equal(t, "records", loggedSecrets(t, p)+" ", strings.Repeat(want, 3))
}

func TestSecretsHostGetsNoCookieRangeTraceOrUpgrade(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
		got := a.arrives(t, sending("Cookie: a=1", "Range: bytes=0-3", "X-Kept: yes"))
		assert.Equal(t, "removed", got.Header.Get("Cookie")+got.Header.Get("Range"), "")
		assert.Equal(t, "kept", got.Header.Get("X-Kept"), "yes")
		a.wantStopped(t, request{method: "TRACE", header: withKey("/").header}, badMethod)
		if a.way != rig.HTTP2 {
			a.wantStopped(t, sending("Connection: Upgrade", "Upgrade: websocket"), badMethod)
			a.wantStopped(t, sending("Connection: Upgrade", "Upgrade: h2c"), badMethod)
		}
	})
}

func TestPlaceholderInABodyIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
		got := a.fetch(t, request{method: "POST", body: keyPlaceholder})
		assert.Equal(t, "echo", got.body, keyPlaceholder)
	})
}

func TestMisplacedPlaceholderRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	encoded := strings.ReplaceAll(keyPlaceholder, "-", "%2D")
	anywhere := []request{
		{path: "/" + keyPlaceholder},
		{path: "/" + encoded},
		{path: "/?q=" + keyPlaceholder},
		{path: "/?q=%zz" + strings.ReplaceAll(encoded, "%", "%25")},
		{path: "/?q=" + strings.ToLower(keyPlaceholder)},
		sending("X-Note: see " + keyPlaceholder + "."),
		sending("Referer: https://a.test/?" + encoded),
		sending("Cookie: a=" + keyPlaceholder),
		sending("X-Note: " + rig.Basic("me", keyPlaceholder)),
		sending("X-" + keyPlaceholder + ": 1"),
		sending("Authorization: Bearer " + keyPlaceholder + "!"),
		sending("Authorization: Bearer " + encoded),
		sending("Authorization: sk-another-account-12345 " + keyPlaceholder),
		sending("Authorization: " + rig.Basic("me", "x"+keyPlaceholder)),
		// Each of these breaks another rule too.
		{path: "/?key=" + keyPlaceholder},
		{path: "/" + keyPlaceholder, method: "TRACE"},
		{path: "/" + keyPlaceholder, method: "POST"},
		{path: "/" + keyPlaceholder, host: "other.test"},
	}
	elsewhere := []request{
		withKey("/"),
		sending("X-Api-Key: " + keyPlaceholder),
		sending("Authorization: " + rig.Basic(keyPlaceholder, "")),
		sending("Authorization: " + rig.Basic("me", keyPlaceholder)),
	}
	for name, tt := range map[string]struct {
		policy string
		leaks  []request
	}{
		"its own host": {keyOnSite, anywhere},
		"another host": {
			"  - other.test\nsecrets: {KEY: other.test}\nmode: report\n",
			append(elsewhere, anywhere...),
		},
		"another secret's host": {
			"  - other.test\nsecrets: {KEY: other.test, K: origin.test}\n", elsewhere,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewSite(t, nil)
			p := serveKey(t, s, allow(s, readOnly+", paths: [/]")+tt.policy, "K=12345678")
			eachAgent(t, p, func(t *testing.T, a agent) {
				for _, r := range tt.leaks {
					a.wantStopped(t, r, secretLeak)
				}
			})

			stopAndSearch(t, p, keyValue)
			want := strings.Repeat(secretLeak+":KEY ", 3*len(tt.leaks))
			assert.Equal(t, "records", loggedSecrets(t, p)+" ", want)
		})
	}
}

func TestValueThatAClientSendsIsNotLogged(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serveKey(t, s, allow(s, writable)+keyOnSite)
	eachAgent(t, p, func(t *testing.T, a agent) {
		a.fetch(t, request{path: "/" + keyValue})
		a.fetch(t, request{method: keyValue})
		a.fetch(t, request{host: keyValue + ".test"})
	})

	assert.Equal(t, "status", p.Ask(t, rig.Connect(keyValue+".test:443")).Code, 403)
	stopAndSearch(t, p, keyValue)
}

func TestRoleCannotUseAnothersSecret(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	policy := allow(s, inspected) + roles("", "secrets: {KEY: origin.test}")
	p := serveKey(t, s, policy, "OWN=the-scouts-own")
	eachAgent(t, p.As("factory"), func(t *testing.T, a agent) {
		assert.Equal(t, "login", sentCredential(a.arrives(t, withKey("/"))), keyValue)
	})

	stopped := func(t *testing.T, a agent) { a.wantStopped(t, withKey("/"), secretLeak) }
	eachAgent(t, p.As("scout"), stopped)

	policy = allow(s, inspected) +
		roles("secrets: {OWN: origin.test}", "secrets: {KEY: origin.test}")
	p.Reload(t, policy, rig.Reloaded)
	eachAgent(t, p.As("scout"), stopped)
}

func TestNobodyLogsInAsARoleWithNoToken(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serveKey(t, s, allow(s, opaque)+roles("", "")).As("scout")
	open := tunnel(t, p).TLS(t, s.CA.ClientConfig(rig.Host))
	for _, others := range []string{"  factory: {token_env: FACTORY_TOKEN}\n", ""} {
		p.Reload(t, allow(s, writable)+"roles:\n  scout:\n"+others, rig.Reloaded)
		for _, login := range []string{
			"", rig.Basic("", ""), rig.Basic("scout", ""), rig.Basic("scout", tokens["scout"]),
			rig.Basic("scout", tokens["factory"]),
		} {
			for _, start := range []string{"CONNECT " + s.Authority(), "GET " + s.URL("/")} {
				head := start + " HTTP/1.1\r\nHost: a\r\nProxy-Authorization: " + login + "\r\n\r\n"
				assert.Equal(t, head, p.Ask(t, head).Code, http.StatusProxyAuthRequired)
			}
		}
	}
	open.Rest(t)
	assert.Equal(t, "at the origin", seen(s), "")
}
