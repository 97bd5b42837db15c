package company

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestListenerServesEachWay(t *testing.T) {
	s := newSite(t)
	p := serve(t, s, nil, s.CA.ListenerFlags(t, "localhost")...)
	for _, host := range hosts {
		result := curl(t, "-x", "https://"+byName(p), "--proxy-cacert", s.CA.File,
			"--cacert", bothRoots(t, p), "https://"+s.At(host)+"/")
		assert.Equal(t, host, result.Stdout+result.Stderr, rig.Greeting)
	}
	conn := p.Dial(t).TLS(t, s.CA.ClientConfig("localhost"))
	for range 2 {
		conn.Send(t, rig.Get(s.URL("/")))
		assert.Equal(t, "a page on one connection", conn.Reply(t).Body, rig.Greeting)
	}
}

func TestListenerTellsAPlainClient(t *testing.T) {
	s := newSite(t)
	p := serve(t, s, nil, s.CA.ListenerFlags(t, "localhost")...)
	wantEachWay(t, p, "use https:// in HTTPS_PROXY")
	assert.Contains(t, "the log", stopAndRead(t, p), "TLS")
	assert.Equal(t, "the queries", len(s.DNS.Queries()), 0)
}

func TestListenerRereadsItsFiles(t *testing.T) {
	s := newSite(t)
	flags := s.CA.ListenerFlags(t, "localhost")
	p := serve(t, s, nil, flags...)
	next := rig.NewCA(t)
	cert, key := next.KeyPair(t, "localhost")

	rig.ReplaceFile(t, flags[1], "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"))
	old := p.Dial(t).TLS(t, s.CA.ClientConfig("localhost"))
	p.AwaitStderr(t, "the old TLS certificate stays in use", 1)
	rig.ReplaceFile(t, flags[3], key)
	p.Dial(t).TLS(t, next.ClientConfig("localhost"))
	p.AwaitStderr(t, "the new TLS certificate is in use", 1)
	old.Send(t, rig.Get(s.URL("/")))
	assert.Equal(t, "a page on the old connection", old.Reply(t).Body, rig.Greeting)
}

func TestListenerSeesACopyThatKeepsSizeAndTime(t *testing.T) {
	s := newSite(t)
	flags := s.CA.ListenerFlags(t, "localhost")
	padded := func(text string) string { return text + strings.Repeat("\n", 8<<10-len(text)) }
	for _, path := range []string{flags[1], flags[3]} {
		rig.ReplaceFile(t, path, padded(rig.ReadFile(t, path)))
	}
	p := serve(t, s, nil, flags...)
	next := rig.NewCA(t)
	cert, key := next.KeyPair(t, "localhost")
	rig.OverwriteKeepingTime(t, flags[1], padded(cert))
	rig.OverwriteKeepingTime(t, flags[3], padded(key))
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, "the new TLS certificate is in use", 1)
	p.Dial(t).TLS(t, next.ClientConfig("localhost"))
}

func TestHalfCloseCrossesAListenerAndATLSParent(t *testing.T) {
	site := rig.TLSSite(t, func(conn *tls.Conn, raw net.Conn) {
		got, _ := io.ReadAll(conn)      // The client checks what was read.
		_, _ = io.Copy(io.Discard, raw) // This ends only when the socket is half-closed.
		fmt.Fprintf(conn, "got %s", got)
	})
	parent := site.Serve(t, site.CA.ListenerFlags(t, "localhost")...)
	child := site.Serve(t,
		append(site.CA.ListenerFlags(t, "localhost"), "--upstream-proxy", "https://"+byName(parent), "--upstream-names")...)
	outer := child.Dial(t).TLS(t, site.CA.ClientConfig("localhost"))
	outer.Send(t, rig.Connect(site.Authority()))
	outer.WantEstablished(t)
	inner := outer.TLS(t, site.CA.ClientConfig(rig.Host))
	inner.Send(t, "all")
	assert.Must(t, inner.CloseWrite())
	assert.Must(t, outer.CloseWrite())
	inner.Expect(t, "got all")
}
