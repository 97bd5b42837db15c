package inspect

import (
	"io"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/net/websocket"

	"github.com/fetchgate/fetchgate/test/rig"
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) }).ServeHTTP(w, r)
}

func openSocket(t *testing.T, p *rig.Proxy) *websocket.Conn {
	t.Helper()
	config, err := websocket.NewConfig("wss://"+p.Site.Authority()+"/chat", p.Site.URL("/"))
	assert.Must(t, err)
	socket, err := websocket.NewClient(config, openSession(t, p, rig.HTTP1))
	assert.Must(t, err)
	return socket
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, echoSocket)
	p := serve(t, s, allow(s, inspected))
	socket := openSocket(t, p)
	for _, message := range []string{"one", "two"} {
		var got string
		assert.Must(t, websocket.Message.Send(socket, message))
		assert.Must(t, websocket.Message.Receive(socket, &got))
		assert.Equal(t, "echo", got, message)
	}
	log := p.WantLog(t, "connect allow", "request allow", "close", "close")
	assert.Equal(t, "status", log[2].Status+log[3].Status, 101)
}

// After an upgrade to h2c, the proxy would not see the requests.
func TestOnlyAWebSocketUpgradeIsForwarded(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	c := openSession(t, serve(t, s, allow(s, writable+", paths: [/]")), rig.HTTP1)
	for i, upgrade := range []string{"h2c", "websocket, h2c", "websocket\r\nUpgrade: h2c"} {
		c.wantPage(t, request{header: []string{"Connection: Upgrade", "Upgrade: " + upgrade}})
		assert.Equal(t, "Upgrade", s.Origin.Requests()[i].Header.Get("Upgrade"), "")
	}
}
