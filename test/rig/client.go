package rig

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A Conn is a client's connection, written byte for byte. It times out after [Patience].
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

// A Reply is an HTTP answer that was read to its end.
type Reply struct {
	Code   int
	Status string // like "403 Blocked by fetchgate: loopback"
	Header http.Header
	Body   string
}

// Dial connects to the proxy and sends nothing.
func (p *Proxy) Dial(t testing.TB) *Conn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", p.Addr, Patience)
	assert.Must(t, err)
	assert.Must(t, conn.SetDeadline(time.Now().Add(Patience)))
	p.dialed.add(conn)
	return &Conn{conn, bufio.NewReader(conn)}
}

// Ask sends a raw request on a new connection and returns the answer.
func (p *Proxy) Ask(t testing.TB, request string) Reply {
	t.Helper()
	c := p.Dial(t)
	c.Send(t, request)
	return c.Reply(t)
}

// Tunnel sends a CONNECT for host:port and requires a 200.
func (p *Proxy) Tunnel(t testing.TB, authority string) *Conn {
	t.Helper()
	c := p.Dial(t)
	c.Send(t, p.Connect(authority))
	c.WantEstablished(t)
	return c
}

// Connect returns a CONNECT request, with the login if there is one.
func (p *Proxy) Connect(authority string) string {
	return strings.TrimSuffix(Connect(authority), "\r\n") + p.LoginLine() + "\r\n"
}

// LoginLine returns the header line that logs in, or "" if there is no login.
func (p *Proxy) LoginLine() string {
	if p.login == nil {
		return ""
	}
	return "Proxy-Authorization: " + p.authorization() + "\r\n"
}

func (p *Proxy) authorization() string {
	token, _ := p.login.Password()
	return Basic(p.login.Username(), token)
}

// Basic returns the value of a header that logs in.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// Connect returns a CONNECT request.
func Connect(authority string) string {
	return "CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n\r\n"
}

// Read reads what follows the answers that were parsed.
func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// CloseWrite half-closes the TCP or TLS connection.
func (c *Conn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// Send writes data in one write.
func (c *Conn) Send(t testing.TB, data string) {
	t.Helper()
	_, err := io.WriteString(c, data)
	assert.Must(t, err)
}

// Expect reads as many bytes as want has, and requires them to be want.
func (c *Conn) Expect(t testing.TB, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); err != nil || string(got) != want {
		t.Fatalf("read %.200q (%v), want %.200q", got[:n], err, want)
	}
}

// Head reads the head of an answer, and leaves its body to the caller.
func (c *Conn) Head(t testing.TB) *http.Response {
	t.Helper()
	response, err := http.ReadResponse(c.reader, nil)
	assert.Must(t, err)
	return response
}

// WantEstablished reads the answer to a CONNECT and requires a 200.
func (c *Conn) WantEstablished(t testing.TB) {
	t.Helper()
	if head := c.Head(t); head.StatusCode != http.StatusOK {
		t.Fatalf("CONNECT got %q, want 200", head.Status)
	}
}

// Reply reads a whole answer.
func (c *Conn) Reply(t testing.TB) Reply {
	t.Helper()
	head := c.Head(t)
	body, err := io.ReadAll(head.Body)
	if err != nil {
		t.Fatalf("body of %q: %v", head.Status, err)
	}
	return Reply{head.StatusCode, head.Status, head.Header, string(body)}
}

// Rest requires the peer to close or reset the connection, and returns what came first.
func (c *Conn) Rest(t testing.TB) string {
	t.Helper()
	rest, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection stays open, after %.200q", rest)
	}
	return string(rest)
}

// TLS completes a handshake and returns the connection inside it.
func (c *Conn) TLS(t testing.TB, config *tls.Config) *Conn {
	t.Helper()
	conn := tls.Client(c, config)
	assert.Must(t, conn.Handshake())
	return &Conn{conn, bufio.NewReader(conn)}
}
