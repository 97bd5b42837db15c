package inspect

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/net/websocket"

	"github.com/fetchgate/fetchgate/test/rig"
)

// sink returns a site that counts the body bytes that reach it.
func sink(t *testing.T) (*rig.Site, *atomic.Int64) {
	t.Helper()
	var got atomic.Int64
	return rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		got.Add(n)
		_, _ = io.WriteString(w, rig.Greeting)
	}), &got
}

func TestUploadAddsUpOverAConnection(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s, _ := sink(t)
		p := serve(t, s, allow(s, inspected)+"limits: {upload: 10KB}\n")
		data := strings.Repeat("a", 4000)
		for _, r := range []request{{method: "POST", body: data}, {path: "/?" + data}, {header: []string{"X-Data: " + data}}} {
			c := openSession(t, p, proto)
			c.wantPage(t, r)
			c.wantPage(t, r)
			wantLater(t, c.ask(t, r), 429, 1, 1)
			c.Rest(t) // a retry can help only on a new connection
		}
		assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), 6)
	})
}

func TestUploadOfUnknownSizeIsCut(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		for _, options := range []string{inspected, opaque} {
			s, got := sink(t)
			p := serve(t, s, allow(s, options)+"limits: {upload: 100KB}\n")
			client := p.InspectedClient(t, proto)
			client.Transport.(*http.Transport).TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(rig.ReadFile(t, s.CA.File)))
			resp, err := client.Post(s.URL("/"), "text/plain", io.MultiReader(strings.NewReader(strings.Repeat("a", 1<<20))))
			if err == nil {
				resp.Body.Close()
				assert.Equal(t, "status", resp.StatusCode, 429)
			}
			tunnel := p.Await(t, "connect allow").ID
			rig.Eventually(t, "the tunnel to be cut", func() bool {
				for _, r := range p.Records(t) {
					if r.ID == tunnel && r.Summary() == "close "+overLimit {
						return true
					}
				}
				return false
			})
			p.Stop(t)
			assert.Equal(t, "the origin got too much", got.Load() > 100_000, false)
		}
	})
}

func TestUploadHoldsInAWebSocket(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, echoSocket)
	p := serve(t, s, allow(s, inspected)+"limits: {upload: 2KB}\n")
	socket := openSocket(t, p)
	var got string
	assert.Must(t, websocket.Message.Send(socket, strings.Repeat("a", 3000)))
	assert.Equal(t, "echoed", websocket.Message.Receive(socket, &got) == nil, false)
	p.WantLog(t, "connect allow", "request allow", "close "+overLimit, "close "+overLimit)
}

func TestRequestsShareTheReasonOfTheirCutTunnel(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, feed(nil))
	p := serve(t, s, allow(s, inspected)+"limits: {upload: 2KB}\n")
	client := p.InspectedClient(t, rig.HTTP2)
	bystander, err := client.Get(s.URL("/feed"))
	assert.Must(t, err)
	defer bystander.Body.Close()
	if resp, err := client.Post(s.URL("/feed"), "", io.MultiReader(strings.NewReader(strings.Repeat("a", 3000)))); err == nil {
		defer resp.Body.Close()
	}
	rig.Eventually(t, "three cuts", func() bool { return count(p.Records(t), "close "+overLimit) == 3 })
}
