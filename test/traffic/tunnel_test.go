package traffic

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTLSVersions(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := s.CA.ClientConfig(rig.Host)
		config.MaxVersion = version
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		for _, resumed := range []bool{false, true} {
			c := p.Tunnel(t, s.Authority()).TLS(t, config)
			rig.WantEcho(t, c)
			assert.Equal(t, "resumed", c.Conn.(*tls.Conn).ConnectionState().DidResume, resumed)
		}
	}
}

func TestBulkBothWays(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t)
	c := rig.OpenTLS(t, p, s)
	data := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	go func() { _, _ = c.Write(data) }() // a failure shows as missing bytes
	c.Expect(t, string(data))

	closed := p.WantLog(t, "connect allow", "close")[1]
	for name, n := range map[string]int{"bytes_up": closed.BytesUp, "bytes_down": closed.BytesDown} {
		if n < len(data) || n > len(data)*101/100 {
			t.Errorf("%s = %d, want %d and TLS's overhead", name, n, len(data))
		}
	}
}

func TestClientHalfCloses(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, func(conn *tls.Conn, raw net.Conn) {
		question, _ := io.ReadAll(conn)
		_, _ = io.Copy(io.Discard, raw) // until the TCP half-close, too
		_, _ = conn.Write(append(question, " answered"...))
	})
	p := s.Serve(t)
	tunnel := p.Tunnel(t, s.Authority())
	c := tunnel.TLS(t, s.CA.ClientConfig(rig.Host))
	c.Send(t, "question")
	assert.Must(t, c.CloseWrite())
	assert.Must(t, tunnel.CloseWrite())
	assert.Equal(t, "answer", c.Rest(t), "question answered")
	p.WantLog(t, "connect allow", "close")
}

func TestOriginHalfCloses(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	listener := rig.Listen(t, "127.0.0.1:0")
	s.Port = listener.Addr().(*net.TCPAddr).Port
	heard := make(chan string, 1)
	go func() {
		defer close(heard)
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		defer raw.Close()
		conn := tls.Server(raw, config)
		_, _ = io.WriteString(conn, "all I have")
		_ = raw.(*net.TCPConn).CloseWrite()
		text, _ := io.ReadAll(conn)
		heard <- string(text)
	}()

	c := rig.OpenTLS(t, s.Serve(t), s)
	assert.Equal(t, "the origin's words", c.Rest(t), "all I have")
	c.Send(t, "a late word")
	assert.Must(t, c.CloseWrite())
	select {
	case text := <-heard:
		assert.Equal(t, "the origin heard", text, "a late word")
	case <-time.After(rig.Patience):
		t.Fatal("the origin is still waiting")
	}
}

func TestWebSocketInATunnel(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(
			conn,
			"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x02hi",
		)
		_, _ = io.Copy(conn, buffered.Reader)
	})
	c := rig.OpenTLS(t, s.Serve(t), s)
	c.Send(
		t,
		"GET /socket HTTP/1.1\r\nHost: origin.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
	)
	assert.Equal(t, "status", c.Head(t).StatusCode, http.StatusSwitchingProtocols)
	c.Expect(t, "\x81\x02hi")
	for range 3 {
		rig.WantEcho(t, c)
	}
}

func TestQuietTunnelOutlivesTheOtherTimeouts(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t, "--header-timeout", "3s", "--dial-timeout", "3s")
	c := rig.OpenTLS(t, p, s)
	p.Dial(t).Rest(t) // a later, silent connection has timed out
	rig.WantEcho(t, c)
	p.WantLog(t, "connect allow", "close")
}

func TestIdleTunnelIsCut(t *testing.T) {
	t.Parallel()
	s, canary := rig.CanarySite(t, nil)
	p := s.Serve(t, "--idle-timeout", "300ms")
	c := p.Tunnel(t, s.Authority())
	c.Send(t, rig.ClientHello(t, rig.Host))
	c.Rest(t)
	conns, _ := canary.Take(t) // the origin's side ends too
	assert.Equal(t, "connections", conns, 1)
	p.WantLog(t, "connect allow", "close idle")
}

func TestOneWayStreamIsNotIdle(t *testing.T) {
	t.Parallel()
	const ticks = 40 // longer than the idle timeout
	s := rig.TLSSite(t, func(conn *tls.Conn, _ net.Conn) {
		for range ticks {
			_, _ = io.WriteString(conn, "tick")
			time.Sleep(100 * time.Millisecond)
		}
	})
	p := s.Serve(t, "--idle-timeout", "3s")
	c := rig.OpenTLS(t, p, s)
	for range ticks {
		c.Expect(t, "tick")
	}
	c.Rest(t) // and now it is
	p.WantLog(t, "connect allow", "close idle")
}
