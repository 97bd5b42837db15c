package inspect

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestEveryRequestGoesToThePinnedAddress(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close") // so that each request dials
			_, _ = io.WriteString(w, rig.Greeting)
		})
		canary := rig.NewCanary(t, s.At("127.0.0.2"), nil)
		p := serve(t, s, allow(s, readOnly))
		c := openSession(t, p, proto)
		s.DNS.Set(rig.Host, "127.0.0.2")
		queries := len(s.DNS.Queries())
		for range 3 {
			c.wantPage(t, request{})
		}
		assert.Equal(t, "DNS queries", len(s.DNS.Queries()), queries)
		canary.WantNoConnection(t)
	})
}

func TestOriginsConnectionEndsWithTheTunnel(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		canary := rig.NewCanary(t, "127.0.0.1:0", nil)
		s := rig.SiteAt(t, canary.Port)
		openSession(t, serve(t, s, allow(s, inspected)), proto).Close()
		canary.WantNoBytes(t) // it waits for the end
	})
}

func TestOriginCertificateIsVerified(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.SiteAt(t, 0)
		for _, config := range []*tls.Config{s.CA.ServerConfig(t, "other.test"), rig.NewCA(t).ServerConfig(t, rig.Host)} {
			s.StartOrigin(t, config, nil)
			p := serve(t, s, allow(s, inspected))
			reply := openSession(t, p, proto).ask(t, request{})
			wantRefusal(t, reply, 502, "connect_failed")
			assert.Contains(t, "Proxy-Status", reply.Header.Get("Proxy-Status"), "tls_certificate_error")
			p.WantLog(t, "connect allow", "request error connect_failed", "close")
			assert.Equal(t, "at the origin", seen(s), "")
		}
	})
}

// An entry's methods hold only at the addresses that the same entry opens.
func TestOptionsOfTwoEntriesDoNotCombine(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly)+fmt.Sprintf("  - {host: %s, ports: [%d], methods: [POST]}\n", rig.Host, s.Port))
	c := openSession(t, p, rig.HTTP1)
	wantRefusal(t, c.ask(t, request{method: "POST"}), 403, "loopback")
	c.wantPage(t, request{})
	assert.Equal(t, "at the origin", seen(s), "GET /")
}

func TestOtherHostsStayEndToEnd(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	for name, policy := range map[string]string{
		"another host is inspected": allow(s, opaque) + "  - {host: other.test, inspect: true}\n",
		"beside another's methods":  allow(s, readOnly, opaque),
		"beside a bare entry":       allow(s, bare, opaque),
		"inspect is false":          allow(s, opaque),
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, s, policy)
			c := &session{Conn: tunnel(t, p).TLS(t, s.CA.ClientConfig(rig.Host)), authority: s.Authority()}
			c.wantPage(t, request{method: "POST"})
			p.WantLog(t, "connect allow", "close")
		})
	}
}

func TestEachRequestHasItsRecords(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, "made")
		})
		p := serve(t, s, allow(s, readOnly, "methods: [POST], paths: [/pulls]")+roles("", "")).As("factory")
		c := openSession(t, p, proto)
		c.ask(t, request{method: "POST", path: "/pulls?key=secret", body: "a secret", header: []string{"Authorization: secret"}})
		p.Await(t, "close")
		refusal := c.ask(t, request{method: "POST", path: "/gists?key=secret"})
		c.ask(t, request{host: "other.test"})

		log := p.WantLog(t, "connect allow", "request allow", "close", "request deny "+badPath, "request deny "+badHost, "close")
		tunnel, allowed, closed, refused := log[0], log[1], log[2], log[3]
		for _, r := range log[1:5] {
			assert.Equal(t, "tunnel, role, client and host", [4]string{r.Tunnel, r.Role, r.Client, r.Host}, [4]string{tunnel.ID, "factory", tunnel.Client, rig.Host})
		}
		assert.Equal(t, "allowed", [3]string{allowed.Method, allowed.Path, allowed.Pinned}, [3]string{"POST", "/pulls", s.At("127.0.0.1")})
		assert.Equal(t, "rule", allowed.Rule, p.PolicyFile+":4")
		assert.Equal(t, "ids of the closes", [2]string{closed.ID, log[5].ID}, [2]string{allowed.ID, tunnel.ID})
		assert.Equal(t, "status and bytes", [3]int{closed.Status, closed.BytesUp, closed.BytesDown}, [3]int{201, 8, 4})
		assert.Equal(t, "refused", [3]string{refused.Method, refused.Path, strings.Join(refused.Resolved, " ")}, [3]string{"POST", "/gists", "127.0.0.1"})
		assert.Contains(t, "refusal", refusal.Body, refused.ID)
		assert.Equal(t, "the tunnel counts bytes", log[5].BytesUp > 8 && log[5].BytesDown > 4, true)
		assert.Lacks(t, "log", p.Stdout(), "secret")
	})
}

func TestClientThatDistrustsTheCAIsExplained(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected))
	assert.Equal(t, "handshake works", tls.Client(tunnel(t, p), s.CA.ClientConfig(rig.Host)).Handshake() == nil, false)
	p.WantLog(t, "connect allow", "close client_tls_failed")
	assert.Contains(t, "log", p.Stdout(), "does not trust the CA")
}

func TestStalledHandshakeTimesOut(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected), "--header-timeout", "2s")
	config, release := p.ClientConfig(t, rig.HTTP1), make(chan struct{})
	defer close(release)
	config.VerifyConnection = func(tls.ConnectionState) error { <-release; return nil }
	go func(c *tls.Conn) { _ = c.Handshake() }(tls.Client(tunnel(t, p), config))
	p.Await(t, "close client_closed")
}
