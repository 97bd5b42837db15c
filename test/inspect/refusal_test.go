package inspect

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// Claude Code tells its model that the whole host is blocked when it sees X-Proxy-Error.
func TestOnlyARefusedHostIsCalledBlocked(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly+`, paths: ["/blog/**"]`))
	wantUnmarked := func(reply rig.Reply, reason string) {
		t.Helper()
		assert.Equal(t, "status", reply.Code, 403)
		assert.Contains(t, "body", reply.Body, reason)
		assert.Equal(t, "X-Proxy-Error for "+reason, reply.Header.Get("X-Proxy-Error"), "")
	}
	for _, proto := range []rig.Protocol{rig.HTTP1, rig.HTTP2} {
		wantUnmarked(openSession(t, p, proto).ask(t, request{path: "/admin"}), badPath)
		wantUnmarked(openSession(t, p, proto).ask(t, request{method: "PUT", path: "/blog/"}), badMethod)
		wantUnmarked(openSession(t, p, proto).ask(t, request{path: "/blog/", host: "other.test"}), badHost)
	}
	wantUnmarked(p.Ask(t, plainGet(p, "/admin")), badPath)

	for _, unlisted := range []string{rig.Connect("other.test:443"), rig.Get("https://other.test/")} {
		mark := p.Ask(t, unlisted).Header.Get("X-Proxy-Error")
		assert.Equal(t, "X-Proxy-Error for a host", mark, "blocked-by-allowlist")
	}
}

func TestBodyOverUploadIsNotInvitedBack(t *testing.T) {
	t.Parallel()
	s, received := sink(t)
	p := serve(t, s, allow(s, inspected)+"limits: {upload: 2KB}\n")
	body := strings.Repeat("a", 3000)
	plain := "POST " + s.URL("/") + " HTTP/1.1\r\nHost: " + s.Authority() +
		"\r\nContent-Length: 3000\r\n\r\n" + body
	for way, reply := range map[string]rig.Reply{
		"HTTP/1.1":   openSession(t, p, rig.HTTP1).ask(t, request{method: "POST", body: body}),
		"HTTP/2":     openSession(t, p, rig.HTTP2).ask(t, request{method: "POST", body: body}),
		"no CONNECT": p.Ask(t, plain),
	} {
		assert.Contains(t, way+": body", reply.Body, overLimit)
		assert.Lacks(t, way+": body", reply.Body, "retry may help")
		assert.Equal(t, way+": Retry-After", reply.Header.Get("Retry-After"), "")
	}
	assert.Equal(t, "bytes at the origin", received.Load(), 0)
}
