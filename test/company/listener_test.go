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
	s := newScene(t)
	g := s.serve(t, nil, tlsFlags(t, s.CA)...)
	for _, host := range hosts {
		result := curl(t, "-x", "https://"+byName(g.Proxy), "--proxy-cacert", s.CA.File,
			"--cacert", g.roots, "https://"+s.At(host)+"/")
		assert.Equal(t, host, result.Stdout+result.Stderr, rig.Greeting)
	}
	conn := g.Dial(t).TLS(t, s.CA.ClientConfig("localhost"))
	for range 2 {
		conn.Send(t, rig.Get(s.URL("/")))
		assert.Equal(t, "a page on one connection", conn.Reply(t).Body, rig.Greeting)
	}
}

func TestListenerTellsAPlainClient(t *testing.T) {
	s := newScene(t)
	g := s.serve(t, nil, tlsFlags(t, s.CA)...)
	g.wantEachWay(t, "use https:// in HTTPS_PROXY")
	assert.Contains(t, "the log", g.log(t), "TLS")
	assert.Equal(t, "the queries", len(s.DNS.Queries()), 0)
}

func TestListenerRereadsItsFiles(t *testing.T) {
	s := newScene(t)
	flags := tlsFlags(t, s.CA)
	g := s.serve(t, nil, flags...)
	next := rig.NewCA(t)
	cert, key := keyPair(t, next)

	replaceFile(t, flags[1], "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"))
	old := g.Dial(t).TLS(t, s.CA.ClientConfig("localhost"))
	g.AwaitStderr(t, "the old TLS certificate stays in use", 1)
	replaceFile(t, flags[3], key)
	g.Dial(t).TLS(t, next.ClientConfig("localhost"))
	g.AwaitStderr(t, "the new TLS certificate is in use", 1)
	old.Send(t, rig.Get(s.URL("/")))
	assert.Equal(t, "a page on the old connection", old.Reply(t).Body, rig.Greeting)
}

func TestListenerSeesACopyThatKeepsSizeAndTime(t *testing.T) {
	s := newScene(t)
	flags := tlsFlags(t, s.CA)
	padded := func(text string) string { return text + strings.Repeat("\n", 8<<10-len(text)) }
	for _, path := range []string{flags[1], flags[3]} {
		replaceFile(t, path, padded(rig.ReadFile(t, path)))
	}
	g := s.serve(t, nil, flags...)
	next := rig.NewCA(t)
	cert, key := keyPair(t, next)
	rig.OverwriteKeepingTime(t, flags[1], padded(cert))
	rig.OverwriteKeepingTime(t, flags[3], padded(key))
	g.Signal(t, syscall.SIGHUP)
	g.AwaitStderr(t, "the new TLS certificate is in use", 1)
	g.Dial(t).TLS(t, next.ClientConfig("localhost"))
}

func TestHalfCloseCrossesAListenerAndATLSParent(t *testing.T) {
	site := rig.TLSSite(t, func(conn *tls.Conn, raw net.Conn) {
		got, _ := io.ReadAll(conn)      // The client checks what was read.
		_, _ = io.Copy(io.Discard, raw) // This ends only when the socket is half-closed.
		fmt.Fprintf(conn, "got %s", got)
	})
	parent := site.Serve(t, tlsFlags(t, site.CA)...)
	child := site.Serve(t,
		append(tlsFlags(t, site.CA), "--upstream-proxy", "https://"+byName(parent), "--upstream-names")...)
	outer := child.Dial(t).TLS(t, site.CA.ClientConfig("localhost"))
	outer.Send(t, rig.Connect(site.Authority()))
	outer.WantEstablished(t)
	inner := outer.TLS(t, site.CA.ClientConfig(rig.Host))
	inner.Send(t, "all")
	assert.Must(t, inner.CloseWrite())
	assert.Must(t, outer.CloseWrite())
	inner.Expect(t, "got all")
}
