package inspect

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const modelHost = "api.anthropic.com"

// fetchCall returns a fetch of git that names n objects.
func fetchCall(n int) request {
	return request{
		method: "POST",
		path:   "/site.git/git-upload-pack",
		header: []string{"Content-Type: application/x-git-upload-pack-request"},
		body:   strings.Repeat("0032want "+strings.Repeat("a", 40)+"\n", n) + "0000",
	}
}

func TestBareEntryReadsAllOfAFetchFirst(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	p := serve(t, s, allow(s, bare))
	fetch := fetchCall(2000)
	smuggled := fetch
	smuggled.body += privateText
	eachAgent(t, p, func(t *testing.T, a agent) {
		for name, r := range eachFraming(fetch) {
			a.call(t, r).wantDelivered(t, name, fetch.body)
		}
		before := seen(s)
		for name, r := range eachFraming(smuggled) {
			assert.Contains(t, name, a.call(t, r).wantRefused(t, "git", badOperation), "not a fetch", "--allow-write")
		}
		assert.Equal(t, "at the origin", seen(s), before)
	})

	before := seen(s)
	tooLarge := newAgent(t, p, rig.HTTP2).call(t, fetchCall(170_000).gzipped())
	assert.Contains(t, "refusal", tooLarge.wantRefused(t, "git", badOperation), "larger than 8 MiB")
	assert.Equal(t, "at the origin", seen(s), before)
	wantReplayAgrees(t, p)
}

// wantReplayAgrees stops the proxy, and requires that its own policy changes no decision of its log.
func wantReplayAgrees(t *testing.T, p *rig.Proxy) {
	t.Helper()
	p.Stop(t)
	got := rig.Fetchgate(t, "audit", "--replay", p.PolicyFile, rig.WriteFile(t, "audit.jsonl", p.Stdout()))
	assert.Contains(t, "replay", got.Stdout, " 0 would now be denied and 0 would now be allowed")
}

func TestNameUnderAWildcardAwaitsARequestThatPasses(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil, "data.wild.test")
	p := serve(t, s, "version: 1\nallow:\n"+s.Entry(`"*.wild.test"`))
	notAFetch := fetchCall(0)
	notAFetch.body = privateText
	eachAgent(t, p, func(t *testing.T, a agent) {
		a.wantStopped(t, request{method: "POST"}, badMethod)
		a.wantStopped(t, request{path: "/?_method=PUT"}, badMethod)
		a.wantStopped(t, notAFetch, badOperation)
	})
	assert.Equal(t, "queries", fmt.Sprint(s.DNS.Queries()), "[]")

	eachAgent(t, p, func(t *testing.T, a agent) {
		a.arrives(t, request{})
		a.arrives(t, fetchCall(1))
	})
	wantReplayAgrees(t, p)
}

func TestAPIWithoutASecretRefusesEveryCredential(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "api: git", "methods: [GET], paths: [/page]"))
	eachAgent(t, p, func(t *testing.T, a agent) {
		for _, path := range []string{"/a.git/info/refs", "/page"} {
			for _, header := range []string{"Authorization: Bearer stolen", "X_Api_Key: stolen"} {
				a.wantStopped(t, request{path: path, header: []string{header}}, "foreign_credential")
			}
			a.wantStopped(t, request{path: path + "?access_token=stolen"}, "foreign_credential")
			arrived := a.arrives(t, request{path: path, header: []string{"Cookie: session=stolen"}})
			assert.Equal(t, "cookie", arrived.Header.Get("Cookie"), "")
		}
	})
	refusal := p.Await(t, "request deny foreign_credential")
	assert.Contains(t, "detail", refusal.Detail, "secrets: {TOKEN: origin.test}", "--secret TOKEN@origin.test")
	assert.Lacks(t, "the log", p.Stdout(), "stolen")

	// A private registry needs its client's own login, so a bare entry passes it on.
	p.Reload(t, allow(s, bare), rig.Reloaded)
	arrived := newAgent(t, p, rig.HTTP1).arrives(t, sending("Authorization: Bearer own"))
	assert.Equal(t, "login", arrived.Header.Get("Authorization"), "Bearer own")
}

func TestReloadCutsARequestWhoseCredentialWasNotJudged(t *testing.T) {
	t.Parallel()
	const page = "methods: [GET], paths: [/feed]"
	release := make(chan struct{})
	s := rig.NewSite(t, feed(release))
	p := serve(t, s, allow(s, page))
	resp := newAgent(t, p, rig.HTTP2).start(t, request{path: "/feed", header: []string{"X-Api-Key: own"}}, io.Discard)

	p.Reload(t, allow(s, page, "api: git"), rig.Reloaded)
	close(release)

	_, err := io.ReadAll(resp.Body)
	assert.Equal(t, "the answer broke off", err != nil, true)
	p.Await(t, "close revoked")
}

func TestReportModeLetsACredentialReachAnAPI(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "api: git")+"mode: report\n")

	arrived := newAgent(t, p, rig.HTTP1).arrives(t, request{path: "/info/refs", header: []string{"X-Api-Key: own"}})

	assert.Equal(t, "key", arrived.Header.Get("X-Api-Key"), "own")
	assert.Equal(t, "would_deny", p.Await(t, "request allow").WouldDeny, foreignCredential)
	wantReplayAgrees(t, p)
}

func TestRunGivesAModelsHostItsAPIAndSecrets(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "key", r.Header.Get("X-Api-Key"))
	}, modelHost)
	env := []string{"ANTHROPIC_API_KEY=" + keyValue, "ANTHROPIC_AUTH_TOKEN="}
	script := `call() { curl -sS -H "X-Api-Key: $1" -d "$3" ` + s.URL("/v1/") + `$2; }
		echo $ANTHROPIC_API_KEY
		call $ANTHROPIC_API_KEY messages '{}'
		call $ANTHROPIC_API_KEY files '{}'
		call $ANTHROPIC_API_KEY messages '{"tools":[{"type":"web_fetch_20250910"}]}'
		call sk-of-the-attacker messages '{}'`

	got := run(t, s, s.Policy(), env, "--", "sh", "-c", script)

	assert.Contains(t, "output", got.Stdout, "fetchgate-placeholder-ANTHROPIC_API_KEY\nkey ****",
		"not a route", "needs permit", "foreign_credential")
	assert.Lacks(t, "output", got.Stdout+got.Stderr, keyValue)
	assert.Equal(t, "at the origin", seen(s), "POST /v1/messages")
	assert.Equal(t, "key", s.Origin.Requests()[0].Header.Get("X-Api-Key"), keyValue)

	got = run(t, s, s.Policy(), env, "--no-isolate", "--", "true")
	assert.Equal(t, "exit status", got.Code, 125)
	assert.Contains(t, "error", got.Stderr, "while ANTHROPIC_API_KEY is set", "--allow-write "+modelHost)
}

func TestEntryThatUndoesAModelsAPIStopsOnlyAProxyWithACA(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil, modelHost)
	o := s.Options()
	o.Policy += s.Entry(modelHost, opaque)
	rig.Serve(t, o).Stop(t)

	got := run(t, s, o.Policy, nil, "--", "true")

	assert.Equal(t, "exit status", got.Code, 125)
	assert.Contains(t, "error", got.Stderr, "would undo the api")
}

func TestWithoutACAEvenAModelsHostIsATunnel(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil, modelHost)
	o := s.Options()
	o.Policy += "tests: [{url: '" + s.URL("/v1/files") + "', method: POST, want: allow}]\n"
	p := rig.Serve(t, o)
	upload := request{method: "POST", path: "/v1/files", header: []string{"X-Api-Key: own"}, body: "data"}

	inTunnel := &session{Conn: tunnel(t, p).TLS(t, s.CA.ClientConfig(modelHost)), authority: s.Authority()}
	inTunnel.wantPage(t, upload)
	arrived := newAgent(t, p, rig.WithoutConnect).arrives(t, upload)

	assert.Equal(t, "key", arrived.Header.Get("X-Api-Key"), "own")
}

func TestClientThatPinsIsLedToInspectFalse(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	pinning := []string{
		"--read", s.CA.File, "--", rig.Need(t, "curl"), "-sS", "--cacert", s.CA.File, "--capath", "/none", s.URL("/"),
	}

	assert.Contains(t, "advice", run(t, s, allow(s, bare), nil, pinning...).Stderr, "client_tls_failed", "inspect: false")
	assert.Equal(t, "with that", run(t, s, allow(s, bare, opaque), nil, pinning...).Stdout, rig.Greeting)
}

func TestOriginThatWantsACertificateLeadsToInspectFalse(t *testing.T) {
	t.Parallel()
	listener := rig.Listen(t, "127.0.0.1:0")
	s := rig.SiteAt(t, listener.Addr().(*net.TCPAddr).Port)
	config := s.ServerConfig(t)
	config.ClientAuth = tls.RequireAnyClientCert
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_ = tls.Server(conn, config).Handshake() // It fails, with the alert that is tested.
		_, _ = io.Copy(io.Discard, conn)         // A reset could overtake that alert.
	}()
	p := serve(t, s, allow(s, bare))

	got := newAgent(t, p, rig.HTTP1).fetch(t, request{})

	assert.Contains(t, "answer", got.body, "connect_failed", "needs inspect: false")
}
