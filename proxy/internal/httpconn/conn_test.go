package httpconn

import (
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

const patience = 30 * time.Second

// byPath is a Handler that gives each path its own kind of answer.
type byPath struct{}

func (byPath) ServeUnread(Unread) []byte { return []byte("unread") }

func (byPath) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header["Date"] = nil
	switch r.RequestURI {
	case "/last":
		header.Set("Connection", "close")
		header.Set("Content-Length", "0")
	case "/sized":
		header.Set("Content-Length", "2")
		_, _ = io.WriteString(w, "ab")
	case "/short":
		header.Set("Content-Length", "3")
		_, _ = io.WriteString(w, "ab")
	case "/long":
		header.Set("Content-Length", "1")
		_, _ = io.WriteString(w, "ab")
	case "/unsized":
		_, _ = io.WriteString(w, "ab")
		header.Set(http.TrailerPrefix+"Sum", "1")
	case "/broken":
		_, _ = io.WriteString(w, "ab")
		panic(http.ErrAbortHandler)
	case "/empty":
		header.Set("Content-Length", "2")
		w.WriteHeader(http.StatusNoContent)
		_, _ = io.WriteString(w, "ab")
	case "/late":
		time.Sleep(2 * patience)
		header.Set("Content-Length", "2")
		_, _ = io.WriteString(w, "ab")
		_ = http.NewResponseController(w).Flush()
	case "/late-tunnel":
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		time.Sleep(2 * patience)
		_, _ = io.WriteString(conn, "ab")
	case "/echo":
		body, _ := io.ReadAll(r.Body)
		header.Set("Content-Length", "2")
		_, _ = w.Write(body)
	default:
		SetReasonPhrase(w, "Log in")
		header.Set("Content-Length", "0")
		w.WriteHeader(http.StatusProxyAuthRequired)
	}
}

// converse sends all of input on one connection, and returns all that comes back.
// In both, a bar stands for the end of a line.
func converse(t *testing.T, input string) string {
	t.Helper()
	sockets, err := net.Listen("tcp", "127.0.0.1:0")
	assert.Must(t, err)
	server := NewServer(patience, log.New(io.Discard, "", 0))
	listener := server.Listen(sockets, ListenerConfig{
		NewHandler: func(*Conn) Handler { return byPath{} },
		MaxSockets: 10,
		Origins:    func() int { return 0 },
	})
	defer listener.Close()
	go func() { _ = server.Serve(listener) }()

	conn, err := net.Dial("tcp", sockets.Addr().String())
	assert.Must(t, err)
	defer conn.Close()
	assert.Must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, strings.ReplaceAll(input, "|", "\r\n"))
	assert.Must(t, err)
	output, err := io.ReadAll(conn)
	assert.Must(t, err)
	return strings.ReplaceAll(string(output), "\r\n", "|")
}

// Each request is followed by another, whose answer shows that the connection stayed open.
func TestFramingAndWhenAConnectionStaysOpen(t *testing.T) {
	const (
		next     = "GET /last HTTP/1.1|Host: a||"
		goesOn   = "HTTP/1.1 200 OK|Content-Length: 0|Connection: close||"
		sized    = "HTTP/1.1 200 OK|Content-Length: 2||"
		chunked  = "HTTP/1.1 200 OK|Transfer-Encoding: chunked||2|ab|"
		finished = "HTTP/1.1 200 OK|Content-Length: 2|Connection: close||ab"
	)
	for name, tt := range map[string]struct{ request, want string }{
		"a sized answer":        {"GET /sized HTTP/1.1|Host: a||", sized + "ab" + goesOn},
		"an unsized answer":     {"GET /unsized HTTP/1.1|Host: a||", chunked + "0|Sum: 1||" + goesOn},
		"HEAD":                  {"HEAD /sized HTTP/1.1|Host: a||", sized + goesOn},
		"no content":            {"GET /empty HTTP/1.1|Host: a||", "HTTP/1.1 204 No Content||" + goesOn},
		"a challenge":           {"CONNECT a:443 HTTP/1.1||", "HTTP/1.1 407 Log in|Content-Length: 0||" + goesOn},
		"a line after a body":   {"POST /echo HTTP/1.1|Host: a|Content-Length: 2||ab|", sized + "ab" + goesOn},
		"a chunked body":        {"POST /echo HTTP/1.1|Host: a|Transfer-Encoding: chunked||2|ab|0||", sized + "ab" + goesOn},
		"an invited body":       {"POST /echo HTTP/1.1|Host: a|Expect: 100-continue|Content-Length: 2||ab", "HTTP/1.1 100 Continue||" + sized + "ab" + goesOn},
		"HTTP/1.0, kept alive":  {"GET /sized HTTP/1.0|Connection: keep-alive||", "HTTP/1.0 200 OK|Content-Length: 2|Connection: keep-alive||ab" + goesOn},
		"HTTP/1.0, unsized":     {"GET /unsized HTTP/1.0|Connection: keep-alive||", "HTTP/1.0 200 OK|Connection: close||ab"},
		"the client's close":    {"GET /sized HTTP/1.1|Host: a|Connection: close||", finished},
		"an unread body":        {"POST /sized HTTP/1.1|Host: a|Content-Length: 31||", finished},
		"an uninvited body":     {"POST /sized HTTP/1.1|Host: a|Expect: 100-continue|Content-Length: 31||", finished},
		"too short an answer":   {"GET /short HTTP/1.1|Host: a||", "HTTP/1.1 200 OK|Content-Length: 3||ab"},
		"too long an answer":    {"GET /long HTTP/1.1|Host: a||", "HTTP/1.1 200 OK|Content-Length: 1||"},
		"an answer that breaks": {"GET /broken HTTP/1.1|Host: a||", chunked},
		"no Host":               {"GET /sized HTTP/1.1||", "unread"},
		"another expectation":   {"GET /sized HTTP/1.1|Host: a|Expect: more||", "unread"},
		"a control character":   {"GET /\x01 HTTP/1.1|Host: a||", "unread"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, "the answers", converse(t, tt.request+next), tt.want)
		})
	}
}

// git opens each tunnel like this: on the connection that got the 407.
func TestLaterRequestMayOutlastTheTimeoutForHeads(t *testing.T) {
	const challenge = "HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n"
	for path, want := range map[string]string{
		"/late":        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
		"/late-tunnel": "ab",
	} {
		synctest.Test(t, func(t *testing.T) {
			client, socket := net.Pipe()
			defer client.Close()
			server := NewServer(patience, log.New(io.Discard, "", 0))
			c := &Conn{Conn: socket, server: server, handler: byPath{}, listener: &Listener{}}
			go c.serve()
			_, err := io.WriteString(client, "CONNECT a:443 HTTP/1.1\r\n\r\nGET "+path+" HTTP/1.1\r\nHost: a\r\n\r\n")
			assert.Must(t, err)
			output, err := io.ReadAll(client)
			assert.Must(t, err)
			assert.Equal(t, "the answers for "+path, string(output), challenge+want)
		})
	}
}
