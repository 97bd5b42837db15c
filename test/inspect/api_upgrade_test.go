package inspect

import (
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func webSocketTo(path string) request {
	return request{method: "GET", path: path, header: []string{"Connection: Upgrade", "Upgrade: websocket"}}
}

func TestWebSocketToAModelGets426(t *testing.T) {
	t.Parallel()
	const declined = "redirect upgrade_declined []"
	for _, tt := range []struct{ keys, more, path, want string }{
		{"", "", "/v1/messages", declined},
		{"", keyOnSite, "/v1/messages", declined},
		{"", "mode: report\n", "/v1/messages", declined},
		{", methods: [POST]", "", "/v1/messages", declined},
		// No POST could take the place of these.
		{"", "", "/v1/realtime", "deny " + badOperation + " []"},
		{"", keyOnSite, "/v1/models", "deny " + badMethod + " []"},
		{", paths: [/v1/models]", "", "/v1/messages", "deny " + badPath + " []"},
	} {
		s := rig.NewSite(t, nil)
		p := serveKey(t, s, allow(s, "api: anthropic"+tt.keys)+tt.more)

		got := newAgent(t, p, rig.HTTP1).call(t, webSocketTo(tt.path))

		assert.Equal(t, "status", got.Code, http.StatusUpgradeRequired)
		assert.Contains(t, "body", got.Body, `{"type":"error","error":{"type":"invalid_request_error"`)
		assert.Equal(t, "at the origin", seen(s), "")
		assert.Equal(t, "log", stopAndListDecisions(t, p), tt.want)
		audit := rig.Fetchgate(t, "audit", "--fail-on", "any", rig.WriteFile(t, "log", p.Stdout()))
		assert.Equal(t, "audit passes "+tt.want, audit.Code == 0, tt.want == declined)
	}
}

func TestWebSocketToAnotherAPIIsForbidden(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "api: graphql"))
	newAgent(t, p, rig.HTTP1).call(t, webSocketTo("/graphql")).wantRefused(t, "graphql", badOperation)
}

func TestLimitIsToldInTheAPIsFormat(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "api: anthropic")+"limits: {rate: 1/h}\n")
	a := newAgent(t, p, rig.WithoutConnect)
	assert.Equal(t, "the first status", a.call(t, modelCall(100)).Code, http.StatusOK)

	got := a.call(t, modelCall(100))

	assert.Equal(t, "status", got.Code, http.StatusTooManyRequests)
	assert.Contains(t, "body", got.Body, `"type":"rate_limit_error"`, "limit_exceeded")
}
