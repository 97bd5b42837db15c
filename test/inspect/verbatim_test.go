package inspect

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// literalSite returns a site without net/http, which would refuse or rewrite
// what these tests send.
func literalSite(t *testing.T, proto rig.Protocol, serve func(net.Conn)) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(proto)}
	s.Port = rig.NewCanary(t, "127.0.0.1:0", func(conn net.Conn) {
		serve(tls.Server(conn, config))
	}).Port
	return s
}

// answerHeads answers each HTTP/1 request, which must have no body, with the text from reply.
func answerHeads(reply func(target string, header textproto.MIMEHeader) string) func(net.Conn) {
	return func(conn net.Conn) {
		reader := textproto.NewReader(bufio.NewReader(conn))
		for {
			line, err := reader.ReadLine()
			if err != nil {
				return
			}
			header, _ := reader.ReadMIMEHeader()
			_, _ = io.WriteString(conn, reply(strings.Fields(line)[1], header))
		}
	}
}

// okReply returns a whole reply with more header lines.
func okReply(lines, body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s", lines, len(body), body)
}

// targetSite returns a site that answers each request with its target, as it arrived.
func targetSite(t *testing.T, proto rig.Protocol) *rig.Site {
	t.Helper()
	echoHTTP1Targets := answerHeads(func(target string, _ textproto.MIMEHeader) string {
		return okReply("", target)
	})
	return literalSite(t, proto, func(conn net.Conn) {
		secure := conn.(*tls.Conn)
		if secure.Handshake() == nil && secure.ConnectionState().NegotiatedProtocol == string(rig.HTTP2) {
			echoHTTP2Targets(conn)
		} else {
			echoHTTP1Targets(conn)
		}
	})
}

func echoHTTP2Targets(conn net.Conn) {
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = framer.WriteSettings()
	var status bytes.Buffer
	_ = hpack.NewEncoder(&status).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if head, ok := frame.(*http2.MetaHeadersFrame); ok {
			_ = framer.WriteHeaders(http2.HeadersFrameParam{
				StreamID: head.StreamID, BlockFragment: status.Bytes(), EndHeaders: true,
			})
			_ = framer.WriteData(head.StreamID, true, []byte(head.PseudoValue("path")))
		}
	}
}

func TestTargetArrivesAsSent(t *testing.T) {
	t.Parallel()
	for name, targets := range map[string][]string{
		"stray percent": {"/sale-50%-off", "/100%", "/a%2?b=%", "//a%zz%41", "/a%25%-b"},
		"two slashes":   {"//a|b%2Fc%41", "//a|b%2Fc%41?d|%41", `///"é"%7e`},
		"well-formed":   {"//a%2Fc%41", "//a?", "//a/../b?c|%", "/a?", "/a|b%41"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, pair := range [][2]rig.Protocol{{rig.HTTP1, rig.HTTP1}, {rig.HTTP2, rig.HTTP1}, {rig.HTTP2, rig.HTTP2}} {
				s := targetSite(t, pair[1])
				p := serve(t, s, allow(s, readOnly))
				c := openSession(t, p, pair[0])
				for _, target := range targets {
					got := c.ask(t, request{path: target}).Body
					assert.Equal(t, fmt.Sprint("target over ", pair), got, target)
				}
				path, _, _ := strings.Cut(targets[0], "?")
				assert.Equal(t, "logged path", p.Await(t, "request allow").Path, path)
			}
			s := targetSite(t, rig.HTTP1)
			p := serve(t, s, allow(s, readOnly))
			for _, target := range targets {
				assert.Equal(t, "target without CONNECT", p.Ask(t, plainGet(p, target)).Body, target)
			}
		})
	}
}

func TestOnlyAnOddTargetLeavesHTTP2(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) })
	c := openSession(t, serve(t, s, allow(s, inspected)), rig.HTTP2)
	for _, target := range []string{"/a|b", "//a%2Fb?c|d", "//a?"} {
		assert.Equal(t, "the protocol for "+target, c.ask(t, request{path: target}).Body, "HTTP/2.0")
	}
	assert.Equal(t, "the protocol for //a|b", c.ask(t, request{path: "//a|b"}).Body, "HTTP/1.1")
	assert.Equal(t, "the protocol after that", c.ask(t, request{}).Body, "HTTP/2.0")
}

func TestStrayPercentLeavesTheRunsSummaryEmpty(t *testing.T) {
	t.Parallel()
	s := targetSite(t, rig.HTTP1)
	for _, version := range []string{"--http1.1", "--http2"} {
		got := run(t, s, allow(s, inspected), nil,
			"--", rig.Need(t, "curl"), "-sS", version, s.URL("/sale-50%-off"))
		assert.Equal(t, "result with "+version, got, rig.Result{Stdout: "/sale-50%-off"})
	}
}

func TestStrayPercentMatchesNoPath(t *testing.T) {
	t.Parallel()
	s, canary := rig.CanarySite(t, nil)
	p := serve(t, s, allow(s, `paths: ["/**"]`))
	const target = "/sale-50%-off"
	for way, reply := range map[string]rig.Reply{
		"HTTP/1.1":   openSession(t, p, rig.HTTP1).ask(t, request{path: target}),
		"no CONNECT": p.Ask(t, plainGet(p, target)),
		"HTTP/2":     openSession(t, p, rig.HTTP2).ask(t, request{path: target}),
	} {
		assert.Equal(t, way+": status", reply.Code, 403)
		assert.Contains(t, way+": body", reply.Body, badPath)
	}
	assert.Equal(t, "refusals", count(p.Stop(t), "request deny "+badPath), 3)
	canary.WantNoBytes(t)
}

// boto3 takes the keys of an object's metadata from these names.
func TestReplyHeaderNamesKeepTheirSpelling(t *testing.T) {
	t.Parallel()
	const lines = "x-amz-meta-build_id: 7\r\nETag: \"a\"\r\nX-UPPER: 1\r\n"
	s := literalSite(t, rig.HTTP1, answerHeads(func(string, textproto.MIMEHeader) string {
		// net/http reads this name itself, so it may respell it, but must not add a second.
		return okReply(lines+"content-type: a/b\r\n", rig.Greeting)
	}))
	p := serve(t, s, allow(s, inspected))
	inside := openSession(t, p, rig.HTTP1)
	inside.Send(t, "GET / HTTP/1.1\r\nHost: "+s.Authority()+"\r\nConnection: close\r\n\r\n")
	plain := p.Dial(t)
	plain.Send(t, rig.Get(s.URL("/"), "Connection: close"))
	for _, reply := range []string{inside.Rest(t), plain.Rest(t)} {
		for line := range strings.Lines(lines) {
			assert.Contains(t, "reply", reply, "\n"+line)
		}
		for _, name := range []string{"content-type", "content-length"} {
			assert.Equal(t, name+" lines", strings.Count(strings.ToLower(reply), name), 1)
		}
	}

	const script = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).headers)"
	got := rig.Run(t, rig.Cmd{
		Path: rig.Need(t, "python3"), Args: []string{"-c", script, s.URL("/")}, Env: p.ClientEnv(p.CAFile),
	})
	assert.Contains(t, "what Python reads", got.Stdout, "x-amz-meta-build_id: 7")
}

func TestReplyLosesTheHeadersThatConnectionNames(t *testing.T) {
	t.Parallel()
	s := literalSite(t, rig.HTTP1, answerHeads(func(string, textproto.MIMEHeader) string {
		return okReply("Connection: close, x-r\r\nX-R: 1\r\nX-Kept: 1\r\n", rig.Greeting)
	}))
	p := serve(t, s, allow(s, inspected))
	for way, reply := range map[string]rig.Reply{
		"HTTP/1.1":   openSession(t, p, rig.HTTP1).ask(t, request{}),
		"HTTP/2":     openSession(t, p, rig.HTTP2).ask(t, request{}),
		"no CONNECT": p.Ask(t, plainGet(p, "/")),
	} {
		assert.Equal(t, way+": X-R", reply.Header.Get("X-R"), "")
		assert.Equal(t, way+": X-Kept", reply.Header.Get("X-Kept"), "1")
	}
}

func TestRequestLosesTheHeadersThatConnectionNames(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected))
	header := []string{
		"Connection: x-forwarded-for, Forwarded",
		"X-Forwarded-For: agent", "Forwarded: for=agent", "X-Forwarded-Host: kept",
	}
	openSession(t, p, rig.HTTP1).wantPage(t, request{header: header})
	assert.Equal(t, "page", p.Ask(t, rig.Get(s.URL("/"), header...)).Body, rig.Greeting)
	for _, r := range s.Origin.Requests() {
		assert.Equal(t, "X-Forwarded-For", r.Header.Get("X-Forwarded-For"), "")
		assert.Equal(t, "Forwarded", r.Header.Get("Forwarded"), "")
		assert.Equal(t, "X-Forwarded-Host", r.Header.Get("X-Forwarded-Host"), "kept")
	}
}

func TestRequestWithoutUserAgentGetsNone(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected))
	for i, proto := range []rig.Protocol{rig.HTTP2, rig.HTTP1} {
		openSession(t, p, proto).wantPage(t, request{})
		got := s.Origin.Requests()[i]
		assert.Equal(t, "it came over HTTP/2", got.ProtoMajor == 2, proto == rig.HTTP2)
		assert.Equal(t, "User-Agent lines", len(got.Header["User-Agent"]), 0)
	}
}

func TestEarlyHintsSkipAnHTTP10Client(t *testing.T) {
	t.Parallel()
	s := literalSite(t, rig.HTTP1, answerHeads(func(string, textproto.MIMEHeader) string {
		return "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + okReply("", rig.Greeting)
	}))
	p := serve(t, s, allow(s, inspected))
	for version, first := range map[string]int{"HTTP/1.0": 200, "HTTP/1.1": 103} {
		rest := " " + version + "\r\nHost: " + s.Authority() + "\r\n\r\n"
		inside := openSession(t, p, rig.HTTP1)
		inside.Send(t, "GET /"+rest)
		assert.Equal(t, "first status for "+version, inside.Reply(t).Code, first)
		plain := p.Ask(t, "GET "+s.URL("/")+rest)
		assert.Equal(t, "first status without CONNECT for "+version, plain.Code, first)
	}
}
