package inspect

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	badMethod = "method_not_allowed"
	badPath   = "path_not_allowed"
	badHost   = "host_mismatch"
	invalid   = "invalid_target"
)

func TestForbiddenRequestsNeverReachTheOrigin(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, nil)
		s.DNS.Set("other.test", "127.0.0.1")
		policy := allow(s, readOnly+", paths: [/ok, /docs/**]", "methods: [POST], paths: [/repos/*/pulls]")
		p := serve(t, s, policy+"  - "+strings.Replace(entry(s, opaque), rig.Host, "other.test", 1)+"\n")
		for _, tt := range []struct {
			name, reason string
			only         rig.Protocol
			request
		}{
			{"DELETE", badMethod, "", request{method: "DELETE", path: "/ok"}},
			{"lower-case method", badMethod, "", request{method: "get", path: "/ok"}},
			{"GET with a body", badMethod, "", request{path: "/ok", body: "data"}},
			{"GET with an unsized body", badMethod, "", request{path: "/ok", body: "data", unsized: true}},
			{"override", badMethod, "", request{path: "/ok", header: []string{"X-HTTP-Method-Override: DELETE"}}},
			{"override for CGI", badMethod, "", request{path: "/ok", header: []string{"x_method_override: DELETE"}}},
			{"WebSocket", badMethod, rig.HTTP1, request{path: "/ok", header: []string{"Connection: Upgrade", "Upgrade: websocket"}}},
			{"h2c", badMethod, rig.HTTP1, request{path: "/ok", header: []string{"Connection: Upgrade", "Upgrade: h2c"}}},
			{"CONNECT", badMethod, "", request{method: "CONNECT", path: s.At("other.test"), host: s.At("other.test")}},

			{"unlisted path", badPath, "", request{path: "/admin"}},
			{"another entry's path", badPath, "", request{method: "POST", path: "/ok", body: "data"}},
			{"star over a slash", badPath, "", request{method: "POST", path: "/repos/a/b/pulls"}},
			{"path in the query", badPath, "", request{path: "/admin?/docs/"}},
			{"path in a fragment", badPath, "", request{path: "/admin#/../ok"}},
			{"dots", badPath, "", request{path: "/docs/../admin"}},
			{"encoded dots", badPath, "", request{path: "/docs/%2e%2E/admin"}},
			{"twice encoded dots", badPath, "", request{path: "/docs/%252e%252e/admin"}},
			{"semicolon", badPath, "", request{path: "/docs/..;/admin"}},
			{"backslash", badPath, "", request{path: `/docs/..\admin`}},
			{"encoded slash", badPath, "", request{method: "POST", path: "/repos/a%2Fb/pulls"}},
			{"path like a host", badPath, "", request{path: "//" + s.Authority() + "/ok"}},
			{"path override", badPath, "", request{path: "/ok", header: []string{"X-Original-URL: /admin"}}},
			{"absolute form", badPath, rig.HTTP1, request{path: s.URL("/admin")}},

			{"another allowed host", badHost, "", request{path: "/ok", host: s.At("other.test")}},
			{"another port", badHost, "", request{path: "/ok", host: rig.Host + ":1"}},
			{"a longer name", badHost, "", request{path: "/ok", host: s.At(rig.Host + ".other.test")}},
			{"another host's URL", badHost, rig.HTTP1, request{path: "https://" + s.At("other.test") + "/ok"}},
			{"a URL on the default port", badHost, rig.HTTP1, request{path: "https://" + rig.Host + "/ok"}},
			{"Host beside :authority", badHost, rig.HTTP2, request{path: "/ok", header: []string{"Host: other.test"}}},
			{"a full-width name", badHost, rig.HTTP2, request{path: "/ok", host: s.At("ｏrigin.test")}},
			{"http URL", "not_https", rig.HTTP1, request{path: "http://" + s.Authority() + "/ok"}},

			{"two Hosts", invalid, rig.HTTP1, request{path: "/ok", header: []string{"Host: other.test"}}},
			{"two lengths", invalid, rig.HTTP1, request{path: "/ok", body: "data", header: []string{"Content-Length: 0"}}},
			{"odd coding", invalid, rig.HTTP1, request{path: "/ok", header: []string{"Transfer-Encoding: identity, chunked"}}},
			{"asterisk", invalid, "", request{method: "OPTIONS", path: "*"}},
			{"space in the query", invalid, "", request{path: "/ok?a HTTP/1.1"}},
			{"line in the method", invalid, "", request{method: "GET /admin HTTP/1.1", path: "/ok"}},
		} {
			if tt.only != "" && tt.only != proto {
				continue
			}
			t.Run(tt.name, func(t *testing.T) {
				before, earlier := len(s.Origin.Requests()), count(p.Records(t), "request deny "+tt.reason)
				c := openSession(t, p, proto)
				c.wantPage(t, request{path: "/ok"}) // the first request's verdict must not stand for the next
				status := 403
				if tt.reason == invalid {
					status = 400
				}
				wantRefusal(t, c.ask(t, tt.request), status, tt.reason)
				c.Close()
				rig.Eventually(t, "its record", func() bool { return count(p.Records(t), "request deny "+tt.reason) > earlier })
				assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), before+1)
			})
		}
		p.Stop(t)
		assert.Equal(t, "other requests at the origin", strings.Trim(strings.ReplaceAll(seen(s), "GET /ok", ""), ", "), "")
	})
}

func TestAllowedRequestsShareATunnelWithRefusedOnes(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := rig.NewSite(t, nil)
		c := openSession(t, serve(t, s, allow(s, readOnly, "methods: [POST], paths: [/repos/*/pulls]")), proto)
		refused := c.ask(t, request{method: "PUT"})
		wantRefusal(t, refused, 403, badMethod)
		if proto == rig.HTTP1 {
			assert.Equal(t, "status line", refused.Status, "403 Blocked by fetchgate: "+badMethod)
		}
		c.wantPage(t, request{method: "POST", path: "/repos/a/pulls", body: "data"})
		c.wantPage(t, request{path: "/a#/../b", host: "ORIGIN.test."})
		target := "/c"
		if proto == rig.HTTP1 {
			target = s.URL(target)
		}
		c.wantPage(t, request{path: target, header: []string{"Content-Length: 0"}})
		assert.Equal(t, "HEAD", c.ask(t, request{method: "HEAD"}).Code, 200)
		assert.Equal(t, "HEAD with a body", c.ask(t, request{method: "HEAD", body: "data"}).Code, 403)
		assert.Equal(t, "at the origin", seen(s), "POST /repos/a/pulls, GET /a, GET /c, HEAD /")
		for _, r := range s.Origin.Requests() {
			assert.Equal(t, "Host", r.Host, s.Authority())
		}
	})
}

func TestReportModeLetsMethodsAndPathsPassButNotHosts(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly+", paths: [/ok]")+"mode: report\n")
	c := openSession(t, p, rig.HTTP1)
	c.wantPage(t, request{method: "POST", path: "/ok"})
	c.wantPage(t, request{path: "/admin"})
	wantRefusal(t, c.ask(t, request{host: "other.test"}), 403, badHost)
	var passed []string
	for _, r := range p.Stop(t) {
		if r.Summary() == "request allow" {
			passed = append(passed, r.WouldDeny)
		}
	}
	assert.Equal(t, "would_deny", strings.Join(passed, " "), badMethod+" "+badPath)
}

func TestRulesHoldWithoutATunnel(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly+", paths: [/ok]"))
	wantRefusal(t, p.Ask(t, strings.Replace(plainGet(p, "/ok"), "GET", "POST", 1)), 403, badMethod)
	wantRefusal(t, p.Ask(t, plainGet(p, "/ok/../admin")), 403, badPath)
	assert.Equal(t, "DNS queries", len(s.DNS.Queries()), 0)
	assert.Equal(t, "page", p.Ask(t, plainGet(p, "/ok")).Body, rig.Greeting)
	assert.Equal(t, "at the origin", seen(s), "GET /ok")
}
