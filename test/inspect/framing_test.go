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

func hidden(s *rig.Site) string {
	return "DELETE /hidden HTTP/1.1\r\nHost: " + s.Authority() + "\r\n\r\n"
}

func TestNoRequestHidesBehindAnotherInHTTP1(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "methods: [GET, POST]"))
	host, size := "\r\nHost: "+s.Authority()+"\r\n", fmt.Sprint(len(hidden(s)))
	for name, front := range map[string]string{
		"pipelined":              "GET / HTTP/1.1" + host + "\r\n",
		"length and chunks":      "POST / HTTP/1.1" + host + "Content-Length: 200\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"chunks in HTTP/1.0":     "POST / HTTP/1.0" + host + "Connection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n",
		"length made hop-by-hop": "POST / HTTP/1.1" + host + "Connection: Content-Length\r\nContent-Length: " + size + "\r\n\r\n",
		"space before the colon": "POST / HTTP/1.1" + host + "Transfer-Encoding : chunked\r\nContent-Length: " + size + "\r\n\r\n",
		"a refused body":         "PUT / HTTP/1.1" + host + "Content-Length: " + size + "\r\n\r\n",
		"an HTTP/2 preface":      "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	} {
		c := openSession(t, p, rig.HTTP1)
		c.Send(t, front+hidden(s)+"GET / HTTP/1.1"+host+"Connection: close\r\n\r\n")
		assert.Contains(t, name, c.Rest(t), "HTTP/1.")
	}
	p.Stop(t)
	assert.Lacks(t, "the origin's requests", seen(s), "hidden", "PUT", "PRI")
}

// An HTTP/1.1 origin is the one that a crafted field could split a request for.
func TestMalformedHTTP2NeverReachesTheOrigin(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP1, nil)
	p := serve(t, s, allow(s, "methods: [GET, POST]"))
	for name, r := range map[string]request{
		"Upgrade":           {header: []string{"Upgrade: websocket"}},
		"Transfer-Encoding": {method: "POST", header: []string{"Transfer-Encoding: chunked"}, body: "0\r\n\r\n" + hidden(s)},
		"line in a value":   {header: []string{"X-A: b\r\n\r\n" + hidden(s)}},
		"line in the path":  {path: "/ HTTP/1.1\r\n\r\n" + hidden(s)},
		"two paths":         {header: []string{":path: /hidden"}},
		"relative path":     {path: "relative"},
		"whole URL":         {path: s.URL("/hidden")},
		"userinfo":          {host: "other.test@" + s.Authority()},
	} {
		c := openSession(t, p, rig.HTTP2)
		if code := c.ask(t, r).Code; code != 0 && code != 400 {
			t.Errorf("%s got %d, want a 400 or a reset", name, code)
		}
		c.Close()
	}
	rig.Eventually(t, "the tunnels to close", func() bool { return count(p.Records(t), "close") == 8 })
	assert.Equal(t, "records", count(p.Records(t), "request deny invalid_target"), 8)
	assert.Equal(t, "at the origin", seen(s), "")

	for _, length := range []string{"0", "x", "-1"} {
		openSession(t, p, rig.HTTP2).ask(t, request{header: []string{"Content-Length: " + length}, body: hidden(s), unsized: true})
	}
	p.Stop(t)
	assert.Lacks(t, "the origin's requests", seen(s), "hidden")
	for _, r := range s.Origin.Requests() {
		assert.Equal(t, "the length of a GET", r.ContentLength, 0)
	}
	assert.Lacks(t, "standard error", p.Stderr(), "http2")
}

func TestFloodOfMalformedHTTP2IsCut(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected))
	c := openSession(t, p, rig.HTTP2)
	for range 1000 {
		assert.Equal(t, "status", c.ask(t, request{header: []string{"Upgrade: websocket"}}).Code, 400)
	}
	c.sendFrames(t, request{header: []string{"Upgrade: websocket"}, method: "GET", path: "/", host: s.Authority()})
	p.Await(t, "close limit_exceeded")
	assert.Equal(t, "records", count(p.Records(t), "request deny invalid_target"), 1001)
}

func TestRequestTrailersAreDropped(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body), len(r.Trailer))
	})
	c := openSession(t, serve(t, s, allow(s, "methods: [POST]")), rig.HTTP1)
	c.Send(t, "POST / HTTP/1.1\r\nHost: "+s.Authority()+"\r\nTransfer-Encoding: chunked\r\nTrailer: X-HTTP-Method\r\n\r\n"+
		"1\r\na\r\n0\r\nX-HTTP-Method: DELETE\r\n\r\n")
	assert.Equal(t, "body and number of trailers", c.Reply(t).Body, "a0")
}

func TestOnlyHTTPPassesAnInspectedTunnel(t *testing.T) {
	t.Parallel()
	canary := rig.NewCanary(t, "127.0.0.1:0", nil)
	s := rig.SiteAt(t, canary.Port)
	p := serve(t, s, allow(s, inspected))

	c := openSession(t, p, rig.HTTP1)
	c.Send(t, "SSH-2.0-client\r\n\r\n")
	wantRefusal(t, c.Reply(t), 400, invalid)
	c = openSession(t, p, rig.HTTP1)
	wantRefusal(t, c.ask(t, request{header: []string{"X-Big: " + strings.Repeat("a", 66<<10)}}), 431, invalid)
	c = openSession(t, p, rig.HTTP1)
	wantRefusal(t, c.ask(t, request{method: "CONNECT", path: s.Authority()}), 403, badMethod)
	wantRefusal(t, openSession(t, p, rig.HTTP2).ask(t, request{method: "GET /"}), 400, invalid)

	plain := tunnel(t, p)
	plain.Send(t, hidden(s))
	assert.Equal(t, "answer to plain text", plain.Rest(t), "")
	p.Await(t, "connect deny not_tls")

	other := tls.Client(tunnel(t, p), &tls.Config{ServerName: "other.test", InsecureSkipVerify: true})
	assert.Equal(t, "got a certificate for another name", other.Handshake() == nil, false)
	p.Await(t, "connect deny sni_mismatch")

	p.Stop(t)
	canary.WantNoBytes(t)
}
