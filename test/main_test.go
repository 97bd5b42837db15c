package test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// get returns a request that asks the proxy itself to fetch url.
func get(url string, headers ...string) string {
	_, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", url, host, strings.Join(append(headers, ""), "\r\n"))
}

// wantGreeting fetches the site's page over a tunnel that is already open.
func wantGreeting(t *testing.T, s *rig.Site, tunnel *rig.Conn) {
	t.Helper()
	c := tunnel.TLS(t, s.CA.ClientConfig(rig.Host))
	c.Send(t, "GET / HTTP/1.1\r\nHost: "+s.Authority()+"\r\nConnection: close\r\n\r\n")
	assert.Equal(t, "page", c.Reply(t).Body, rig.Greeting)
	c.Close()
}

// canarySite returns a site whose server is a canary.
func canarySite(t *testing.T, serve func(net.Conn)) (*rig.Site, *rig.Canary) {
	t.Helper()
	canary := rig.NewCanary(t, "127.0.0.1:0", serve)
	return rig.SiteAt(t, canary.Port), canary
}

// tlsSite returns a site whose server runs serve inside TLS.
func tlsSite(t *testing.T, serve func(conn *tls.Conn, raw net.Conn)) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.CA.ServerConfig(t, rig.Host)
	s.Port = rig.NewCanary(t, "127.0.0.1:0", func(raw net.Conn) { serve(tls.Server(raw, config), raw) }).Port
	return s
}

func echo(conn *tls.Conn, _ net.Conn) { _, _ = io.Copy(conn, conn) }

// openTLS returns a tunnel to the site, past its handshake.
func openTLS(t *testing.T, p *rig.Proxy, s *rig.Site) *rig.Conn {
	t.Helper()
	return p.Tunnel(t, s.Authority()).TLS(t, s.CA.ClientConfig(rig.Host))
}

func wantEcho(t *testing.T, c *rig.Conn) {
	t.Helper()
	c.Send(t, "ping")
	c.Expect(t, "ping")
}
