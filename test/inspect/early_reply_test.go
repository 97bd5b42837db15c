package inspect

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// Many clients, such as Python's, read nothing until they have sent the whole body.
func TestEarlyReplyReachesAClientThatSendsOn(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusUnauthorized)
		_ = http.NewResponseController(w).Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	})
	p := serve(t, s, allow(s, inspected))
	c := tunnel(t, p).TLS(t, p.ClientConfig(t, "http/1.1"))
	const head = "POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\n\r\n"
	c.Send(t, fmt.Sprintf(head, s.Authority()))
	chunk := "100000\r\n" + strings.Repeat("a", 1<<20) + "\r\n"
	for range 32 {
		c.Send(t, chunk)
	}
	c.Send(t, "0\r\n\r\n")
	assert.Equal(t, "status", c.Reply(t).Code, http.StatusUnauthorized)
}
