package limits

import (
	"bufio"
	"crypto/tls"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// With this, only a size limit can end a flood.
const noHeaderTimeout = "--header-timeout=1h"

func floodConn(conn net.Conn, start, filler string) <-chan int {
	taken := make(chan int, 1)
	go func() { taken <- flood(conn, start, filler) }()
	return taken
}

func TestEndlessRequestHead(t *testing.T) {
	for name, tt := range map[string]struct{ start, filler string }{
		"request line": {"CONNECT ", "a"},
		"one header":   {"CONNECT a.test:443 HTTP/1.1\r\nX: ", "a"},
		"many headers": {"CONNECT a.test:443 HTTP/1.1\r\n", "X: a\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.NewSite(t, nil).Serve(t, noHeaderTimeout)
			wantTaken(t, floodConn(p.Dial(t), tt.start, tt.filler), 64*kib, socketSlack)
			p.WantLog(t, "connect deny invalid_target")
		})
	}
}

func TestEndlessClientHello(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t, noHeaderTimeout)
	// The hello claims a size that is allowed, but comes a byte to a record.
	start, filler := rig.TLSRecord(rig.Handshake, "\x01\x00\xf0\x00"), rig.TLSRecord(rig.Handshake, "a")
	wantTaken(t, floodConn(p.Tunnel(t, s.Authority()), start, filler), 64*kib, socketSlack)
	p.WantLog(t, "connect deny not_tls")
	assert.Contains(t, "the output", p.Stdout(), "64 KiB")
}

// rawOrigin returns a site whose server reads a request's head, and then runs serve.
func rawOrigin(t *testing.T, serve func(net.Conn, *http.Request)) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	s.Port = rig.NewCanary(t, "127.0.0.1:0", func(raw net.Conn) {
		conn := tls.Server(raw, config)
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			serve(conn, r)
		}
	}).Port
	return s
}

func TestEndlessResponseHead(t *testing.T) {
	for name, tt := range map[string]struct{ start, filler string }{
		"one header":   {"HTTP/1.1 200 OK\r\nX: ", "a"},
		"many headers": {"HTTP/1.1 200 OK\r\n", "X: a\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			taken := make(chan int, 1)
			s := rawOrigin(t, func(conn net.Conn, _ *http.Request) { taken <- flood(conn, tt.start, tt.filler) })
			assert.Contains(t, "the output", s.Serve(t).Ask(t, rig.Get(s.URL("/"))).Status, "502")
			wantTaken(t, taken, mib, mib+socketSlack)
		})
	}
}

// adminPort lets a test write to the admin endpoints byte for byte.
func adminPort(t *testing.T, p *rig.Proxy) *rig.Proxy { return rig.ProxyAt(t, p.AdminAddr(t)) }

func TestAdminHead(t *testing.T) {
	t.Parallel()
	port := adminPort(t, rig.NewSite(t, nil).Serve(t, rig.WithAdmin))
	const start = "GET /healthz HTTP/1.1\r\nHost: a\r\nX: "
	assert.Contains(t, "the output", port.Ask(t, start+strings.Repeat("a", 11*kib)+"\r\n\r\n").Status, "200")
	assert.Contains(t, "the output", port.Ask(t, start+strings.Repeat("a", 13*kib)+"\r\n\r\n").Status, "431")
	wantTaken(t, floodConn(port.Dial(t), start, "a"), 12*kib, socketSlack)
}

func TestHealthReadsLittleOfAnAnswer(t *testing.T) {
	t.Parallel()
	taken := make(chan int, 1)
	server := rig.NewCanary(t, "127.0.0.1:0", func(conn net.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			taken <- flood(conn, "HTTP/1.1 503 No\r\n\r\n", "a")
		}
	})
	r := rig.Fetchgate(t, "health", "--admin-listen", server.Addr)
	wantExit(t, r, 1, ": "+strings.Repeat("a", 256)+"\n")
	wantTaken(t, taken, 256, socketSlack)
}

func TestLogShortensWhatClientsSend(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	long := func(n int) string { return strings.Repeat("a", n) }
	for name, tt := range map[string]struct{ request, want string }{
		"method":         {long(5000) + " https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", `"method":"a{29,32}(…)?"`},
		"target":         {rig.Connect(long(5000) + ":443"), `"target":"a{253,256}(…)?"`},
		"sni":            {rig.Connect(s.Authority()) + rig.ClientHello(t, long(5000)), `"sni":"a{253,256}(…)?"`},
		"malformed":      {"GET " + long(900) + " HTTP/1.1\r\nbad\r\n\r\n", `"target":"a{253,256}(…)?"`},
		"long malformed": {"GET " + long(1100) + " HTTP/1.1\r\nbad\r\n\r\n", `"client":"[^"]+","policy"`},
	} {
		t.Run(name, func(t *testing.T) {
			p := s.Serve(t)
			p.Dial(t).Send(t, tt.request)
			rig.Eventually(t, "a record", func() bool { return len(p.Records(t)) > 0 })
			if line := p.Stdout(); !regexp.MustCompile(tt.want).MatchString(line) || len(line) > kib {
				t.Errorf("the record is long, or lacks %s: %.2000s", tt.want, line)
			}
		})
	}
}
