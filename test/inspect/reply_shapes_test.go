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

const (
	okHead    = "HTTP/1.1 200 OK\r\n"
	sizedOK   = "Content-Length: 2\r\n\r\nok"
	chunkedOK = "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n"
)

// looseReplies are read by HTTP/1.1 clients, but would be malformed in HTTP/2 as they are.
// Those whose names begin with "head" answer a HEAD.
var looseReplies = map[string]struct{ sent, want string }{
	"204-sized":       {"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n", "204"},
	"204-with-body":   {"HTTP/1.1 204 No Content\r\ncontent-length: 2\r\n\r\nok", "204"},
	"204-chunked":     {"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum\r\n\r\n", "204"},
	"205-sized":       {"HTTP/1.1 205 Reset Content\r\nContent-Length: 0\r\n\r\n", "205"},
	"304-sized":       {"HTTP/1.1 304 Not Modified\r\nContent-Length: 2\r\n\r\n", "304"},
	"304-chunked":     {"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum\r\n\r\n", "304"},
	"head-sized":      {okHead + "Content-Length: 2\r\n\r\n", "200"},
	"head-with-body":  {okHead + sizedOK, "200"},
	"head-chunked":    {okHead + "Transfer-Encoding: chunked\r\nTrailer: X-Sum\r\n\r\n", "200"},
	"head-204":        {"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n", "204"},
	"100-sized":       {"HTTP/1.1 100 Continue\r\ncontent-length: 2\r\n\r\n" + okHead + sizedOK, "ok200"},
	"103-loose":       {"HTTP/1.1 103 Early Hints\r\nUpgrade: h2\r\nLink: a\r\n \r\n\r\n" + okHead + sizedOK, "ok200"},
	"two-lengths":     {okHead + "Content-Length: 2\r\n" + sizedOK, "ok200"},
	"sized-chunks":    {okHead + "Content-Length: 5\r\n" + chunkedOK + "\r\n", "ok200"},
	"hop-by-hop":      {okHead + "upgrade: h2\r\nkeep-alive: 5\r\nproxy-connection: a\r\nte: gzip\r\n" + sizedOK, "ok200"},
	"folded-start":    {okHead + "X-A:\r\n b\r\n" + sizedOK, "ok200"},
	"folded-end":      {okHead + "X-A: b\r\n \r\n" + sizedOK, "ok200"},
	"spaced-name":     {okHead + "X A: b\r\nConnection : close\r\n" + sizedOK, "ok200"},
	"trailer-hop":     {okHead + chunkedOK + "Upgrade: h2\r\nConnection: close\r\nX-Sum: 1\r\n\r\n", "ok200"},
	"trailer-length":  {okHead + chunkedOK + "Content-Length: 5\r\n\r\n", "ok200"},
	"trailer-folded":  {okHead + chunkedOK + "X-Sum: 1\r\n \r\n\r\n", "ok200"},
	"trailer-spaced":  {okHead + chunkedOK + "X Sum: 1\r\n\r\n", "ok200"},
	"trailer-missing": {okHead + "Trailer: X-Sum\r\n" + chunkedOK + "\r\n", "ok200"},
}

func sendLooseReply(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, looseReplies[r.URL.Path[1:]].sent)
}

func TestLooseHTTP1RepliesReachHTTP2Clients(t *testing.T) {
	t.Parallel()
	curl := rig.Need(t, "curl")
	s := siteSpeaking(t, rig.HTTP1, sendLooseReply)
	p := serve(t, s, allow(s, inspected))
	client := p.InspectedClient(t, rig.HTTP2)
	for name, reply := range looseReplies {
		t.Run(name, func(t *testing.T) {
			url := s.URL("/" + name)
			ask := client.Get
			args := []string{"-sS", "--http2", "-w", "%{http_code} HTTP/%{http_version}", url}
			if strings.HasPrefix(name, "head") {
				ask = client.Head
				args = append(args, "--head", "-o", "/dev/null")
			}
			got := rig.Run(t, rig.Cmd{Path: curl, Args: args, Env: p.ClientEnv(p.CAFile)})
			assert.Equal(t, "curl", got.Stdout+got.Stderr, reply.want+" HTTP/2")

			resp, err := ask(url)
			assert.Must(t, err)
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			assert.Must(t, err)
			assert.Equal(t, "Go", fmt.Sprint(string(body), resp.StatusCode), reply.want)
			// These two clients overlook white space around a value, but nghttp2 by default does not.
			assert.Lacks(t, "values", fmt.Sprintf("%q", []http.Header{resp.Header, resp.Trailer}), `[" `, ` "]`)
			if name == "head-sized" {
				assert.Equal(t, "the length", resp.ContentLength, 2)
			}
		})
	}
}

// The origin keeps the body that it announced until the next request comes.
func TestBodyOfA204IsNotTakenForTheNextReply(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete {
			_, _ = io.WriteString(w, rig.Greeting)
			return
		}
		conn, next, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, looseReplies["204-sized"].sent)
		_, _ = next.Peek(1)
		_, _ = io.WriteString(conn, "{}"+okHead+sizedOK)
	})
	c := openSession(t, serve(t, s, allow(s, inspected)), rig.HTTP2)
	assert.Equal(t, "status", c.ask(t, request{method: "DELETE"}).Code, http.StatusNoContent)
	c.wantPage(t, request{})
}
