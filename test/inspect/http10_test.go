package inspect

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// curl --http1.0 offers no other protocol in its handshake.
func TestClientThatOffersOnlyHTTP10(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	c := openSession(t, serve(t, s, allow(s, inspected)), "http/1.0")
	c.Send(t, "GET / HTTP/1.0\r\nHost: "+s.Authority()+"\r\n\r\n")
	assert.Contains(t, "the answer", c.Rest(t), "HTTP/1.0 200 OK\r\n")
}
