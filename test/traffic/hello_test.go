package traffic

import (
	"crypto/sha256"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTunnelMustOpenWithTheRightHello(t *testing.T) {
	t.Parallel()
	honest := rig.ClientHello(t, rig.Host)
	other := rig.ClientHello(t, "other.test")
	const serverName = 0
	for name, tt := range map[string]struct{ opening, record, sni string }{
		"another name":       {other, "connect deny sni_mismatch", "other.test"},
		"a subdomain":        {rig.ClientHello(t, "a.origin.test"), "connect deny sni_mismatch", "a.origin.test"},
		"another, in pieces": {rig.Fragment(other, 7), "connect deny sni_mismatch", "other.test"},
		"no name":            {rig.ClientHello(t, ""), "connect deny sni_mismatch", ""},
		"two names":          {rig.WithExtension(honest, serverName, "\x00\x0d\x00\x00\x0aother.test"), "connect deny not_tls", ""},
		"HTTP":               {"GET / HTTP/1.1\r\nHost: origin.test\r\n\r\n", "connect deny not_tls", ""},
		"SSH":                {"SSH-2.0-OpenSSH_9.2\r\n", "connect deny not_tls", ""},
		"data first":         {rig.TLSRecord(rig.ApplicationData, "data") + honest, "connect deny not_tls", ""},
		"another message":    {rig.TLSRecord(rig.Handshake, "\x02\x00\x00\x04data"), "connect deny not_tls", ""},
		"a hello of 16 MiB":  {rig.TLSRecord(rig.Handshake, "\x01\xff\xff\xffdata"), "connect deny not_tls", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, canary := rig.CanarySite(t, nil)
			o := s.Options("--header-timeout", "1h") // none of these is worth waiting on
			o.Policy += "  - other.test\n"
			p := rig.Serve(t, o)

			c := p.Tunnel(t, s.Authority())
			c.Send(t, tt.opening)
			c.Rest(t)

			coalesced := p.Dial(t)
			coalesced.Send(t, rig.Connect(s.Authority())+tt.opening)
			coalesced.Rest(t)

			for _, r := range p.WantLog(t, tt.record, tt.record) {
				assert.Equal(t, "host", r.Host, rig.Host)
				assert.Equal(t, "sni", r.SNI, tt.sni)
			}
			canary.WantNoBytes(t)
		})
	}
}

func TestUnfinishedHello(t *testing.T) {
	t.Parallel()
	hello := rig.ClientHello(t, rig.Host)
	for name, tt := range map[string]struct {
		opening string
		leave   bool
	}{
		"leaves at once": {"", true},
		"leaves halfway": {hello[:len(hello)-1], true},
		"says nothing":   {"", false},
		"stalls halfway": {hello[:len(hello)-1], false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, canary := rig.CanarySite(
				t,
				func(c net.Conn) { _, _ = c.Write([]byte("220 a server that speaks first\r\n")) },
			)
			p := s.Serve(t, "--header-timeout", "2s")
			c := p.Tunnel(t, s.Authority())
			c.Send(t, tt.opening)
			if tt.leave {
				assert.Must(t, c.CloseWrite())
			}
			assert.Equal(t, "bytes from the server", c.Rest(t), "")
			p.WantLog(t, "connect error client_closed")
			canary.WantNoBytes(t)
		})
	}
}

func TestHelloArrivesUnchanged(t *testing.T) {
	t.Parallel()
	const padding, ech = 21, 0xfe0d
	hello := rig.ClientHello(t, rig.Host)
	big := rig.WithExtension(hello, padding, strings.Repeat("\x00", 700))
	for name, tt := range map[string]struct {
		withConnect string
		writes      []string
		ech         bool
	}{
		"with the CONNECT":      {withConnect: hello},
		"half with the CONNECT": {withConnect: big[:1000], writes: []string{big[1000:]}},
		"in two segments":       {writes: []string{big[:1400], big[1400:]}},
		"split in its header":   {writes: []string{hello[:1], hello[1:4], hello[4:7], hello[7:]}},
		"in many records":       {writes: []string{rig.Fragment(big, 100)}},
		"in upper case":         {writes: []string{rig.ClientHello(t, "ORIGIN.Test")}},
		"with ECH":              {writes: []string{rig.WithExtension(hello, ech, "\x01")}, ech: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, canary := rig.CanarySite(t, nil)
			p := s.Serve(t)
			c := p.Dial(t)
			c.Send(t, rig.Connect(s.Authority())+tt.withConnect)
			c.WantEstablished(t)
			for _, part := range tt.writes {
				c.Send(t, part)
				time.Sleep(20 * time.Millisecond) // so that the proxy reads them apart
			}
			assert.Must(t, c.CloseWrite())
			c.Rest(t)

			sent := tt.withConnect + strings.Join(tt.writes, "")
			_, received := canary.Take(t)
			assert.Equal(t, "the hello arrived", received == sent, true)
			records := p.WantLog(t, "connect allow", "close")
			assert.Equal(t, "ech", records[0].ECH, tt.ech)
			assert.Equal(t, "bytes_up", records[1].BytesUp, len(sent))
		})
	}
}

func TestHostIsCanonicalised(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t)
	rig.WantGreeting(t, s, p.Tunnel(t, s.At("Origin.TEST.")))
	assert.Equal(t, "host", p.WantLog(t, "connect allow", "close")[0].Host, rig.Host)
}

// retrySite asks for a second hello, by accepting only a curve for which
// crypto/tls sends no key share at first.
func retrySite(t *testing.T) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	config.CurvePreferences = []tls.CurveID{tls.CurveP384}
	canary := rig.NewCanary(
		t,
		"127.0.0.1:0",
		func(raw net.Conn) { rig.Echo(tls.Server(raw, config), raw) },
	)
	s.Port = canary.Port
	return s
}

func TestHelloRetry(t *testing.T) {
	t.Parallel()
	s := retrySite(t)
	p := s.Serve(t)
	c := rig.OpenTLS(t, p, s)
	assert.Equal(
		t,
		"the server asked for a retry",
		c.Conn.(*tls.Conn).ConnectionState().HelloRetryRequest,
		true,
	)
	rig.WantEcho(t, c)
	p.WantLog(t, "connect allow", "close")
}

// retryRandom marks a ServerHello as a HelloRetryRequest (RFC 8446, section 4.1.3).
var retryRandom = sha256.Sum256([]byte("HelloRetryRequest"))

// laxRetrySite asks for a second hello whatever it is sent. A real server may give up on
// the odd records of a test, and then the proxy's own check would go untried.
func laxRetrySite(t *testing.T) (*rig.Site, *rig.Canary) {
	t.Helper()
	const (
		serverHelloOf46Bytes = "\x02\x00\x00\x2e\x03\x03"
		noSessionAndACipher  = "\x00\x13\x01\x00"
		onlyVersion13        = "\x00\x06\x00\x2b\x00\x02\x03\x04"
	)
	retry := serverHelloOf46Bytes + string(retryRandom[:]) + noSessionAndACipher + onlyVersion13
	canary := rig.NewCanary(t, "127.0.0.1:0", func(conn net.Conn) {
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			_, _ = io.WriteString(conn, rig.TLSRecord(rig.Handshake, retry))
		}
	})
	return rig.SiteAt(t, canary.Port), canary
}

func TestSecondHelloMayNotNameAnotherHost(t *testing.T) {
	t.Parallel()
	first := rig.ClientHello(t, rig.Host)
	second := rig.ClientHello(t, "other.test")
	ccs := rig.TLSRecord(rig.ChangeCipherSpec, "\x01")
	early := rig.TLSRecord(rig.ApplicationData, strings.Repeat("e", 300))
	for name, tt := range map[string]struct{ beforeRetry, afterRetry string }{
		"alone":                    {"", second},
		"after ChangeCipherSpec":   {"", ccs + second},
		"in pieces":                {"", ccs + rig.Fragment(second, 200)},
		"after early data":         {ccs + early + early, second},
		"after late early data":    {"", ccs + early + second},
		"before the server's turn": {ccs + second, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, canary := laxRetrySite(t)
			p := s.Serve(t)
			c := p.Tunnel(t, s.Authority())
			c.Send(t, first+tt.beforeRetry)
			if tt.afterRetry != "" {
				assert.Contains(t, "the server's answer", rig.ReadTLSRecord(t, c), string(retryRandom[:]))
				c.Send(t, tt.afterRetry)
			}
			c.Rest(t)

			p.WantLog(t, "connect allow", "close sni_mismatch")
			_, received := canary.Take(t)
			assert.Equal(t, "the first hello arrived", strings.HasPrefix(received, first), true)
			assert.Equal(
				t,
				"the second hello arrived",
				strings.Contains(received, "other.test"),
				false,
			)
		})
	}
}
