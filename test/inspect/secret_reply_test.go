package inspect

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// sentCredential returns what follows the scheme of a request's login.
func sentCredential(r *http.Request) string {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return credential
}

func starsFor(text string) string { return strings.Repeat("*", len(text)) }

func bareLogin(user, password string) string {
	return strings.TrimPrefix(rig.Basic(user, password), "Basic ")
}

// A sentForm is a credential as the origin gets it, and as a client gets its echo.
type sentForm struct{ sent, masked string }

// sentForms are by the client's login. What is left of a Basic login is the proxy's own half.
var sentForms = map[string]sentForm{
	"Authorization: Bearer " + keyPlaceholder: {keyValue, starsFor(keyValue)},
	"Authorization: " + rig.Basic(keyPlaceholder, ""): {
		bareLogin(keyValue, ""), strings.Repeat("*", 24) + "Og==",
	},
	"Authorization: " + rig.Basic("me", keyPlaceholder): {
		bareLogin("x-access-token", keyValue), "eC1hY2Nlc3MtdG9rZW46" + strings.Repeat("*", 24),
	},
}

// eachOrigin runs test for each protocol that the origin may speak.
func eachOrigin(t *testing.T, handler http.HandlerFunc, test func(*testing.T, agent)) {
	t.Helper()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		s := siteSpeaking(t, proto, handler)
		p := serveKey(t, s, allow(s, writable)+keyOnSite)
		eachAgent(t, p, test)
		for _, form := range sentForms {
			assert.Lacks(t, "log", p.Stdout(), form.sent)
		}
		stopAndSearch(t, p, keyValue)
	})
}

func echoCredentialEverywhere(w http.ResponseWriter, r *http.Request) {
	credential := sentCredential(r)
	w.Header().Set("Link", "<"+credential+">")
	w.Header().Set("X-"+keyValue, "name")
	w.WriteHeader(http.StatusEarlyHints)
	w.Header().Set("Location", "https://other.test/?"+credential)
	w.Header()["Set-Cookie"] = []string{"a=1", "b=" + credential}
	w.Header().Set("Trailer", "X-Last, X-Last-"+keyValue)
	var body io.Writer = w
	if r.URL.Path == "/gzip" {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		body = zipped
	}
	w.WriteHeader(http.StatusFound)
	fmt.Fprintf(body, "%s, %s%s and %s", credential, credential, keyValue, keyValue[:5])
	w.Header().Set("X-Last", credential)
	w.Header().Set("X-Last-"+keyValue, "name")
}

func TestEchoedCredentialIsOverwrittenEverywhere(t *testing.T) {
	t.Parallel()
	eachOrigin(t, echoCredentialEverywhere, func(t *testing.T, a agent) {
		for login, form := range sentForms {
			for _, path := range []string{"/", "/gzip"} {
				got := a.fetch(t, request{path: path, header: []string{login, "Accept-Encoding: gzip"}})
				stars := form.masked
				body := stars + ", " + stars + starsFor(keyValue) + " and " + keyValue[:5]
				assert.Equal(t, "body", got.body, body)
				assert.Equal(t, "encoding", got.Header.Get("Content-Encoding"), "")
				assert.Contains(t, "103", got.early, "<"+stars+">")
				assert.Equal(t, "302", got.Header.Get("Location"), "https://other.test/?"+stars)
				assert.Equal(t, "trailer", got.Trailer.Get("X-Last"), stars)
				whole := strings.ToLower(got.String())
				assert.Lacks(t, "answer", whole, strings.ToLower(form.sent), strings.ToLower(keyValue))
			}
		}
		// An origin may repeat what an earlier request has sent.
		assert.Lacks(t, "an answer to no login", a.fetch(t, request{}).String(), keyValue)
		head := a.fetch(t, request{method: "HEAD", header: withKey("/").header})
		assert.Lacks(t, "an answer to HEAD", head.String(), keyValue)
	})
}

func TestSecretsHostIsAskedForNoEncodingAndAnUnreadableOneFails(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Encoding"] = r.URL.Query()["as"]
		_, _ = io.WriteString(w, sentCredential(r))
	}, func(t *testing.T, a agent) {
		for _, as := range []string{"compress", "gzip,compress", keyValue} {
			got := a.fetch(t, withKey("/?as="+as))
			assert.Equal(t, as, got.StatusCode, http.StatusBadGateway)
			assert.Lacks(t, as, got.String(), keyValue)
		}
		for _, offer := range []string{"br, gzip, zstd", "br", "gzip"} {
			got := a.arrives(t, sending("Accept-Encoding: "+offer, "Grpc-Accept-Encoding: gzip"))
			assert.Equal(t, offer, got.Header.Get("Accept-Encoding"), "identity")
			assert.Equal(t, "for gRPC", got.Header.Get("Grpc-Accept-Encoding"), "")
		}
	})
}

func TestReencodedEchoIsOverwritten(t *testing.T) {
	t.Parallel()
	const value = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYzq7Lw9Xc4Vb8"
	echoesOf := func(credential string) []string {
		return []string{
			strings.ReplaceAll(credential, "/", `\/`),
			strings.ReplaceAll(credential, "+", `\u002B`),
			url.QueryEscape(credential),
			base64.StdEncoding.EncodeToString([]byte(credential)),
			credential[:len(credential)-1],
		}
	}
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		echoes := strings.Join(echoesOf(sentCredential(r)), " ")
		w.Header().Set("X-Echo", echoes)
		_, _ = io.WriteString(w, echoes)
	})
	var want []string
	for _, echo := range echoesOf(value) {
		want = append(want, starsFor(echo))
	}
	eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite, "KEY="+value), func(t *testing.T, a agent) {
		got := a.fetch(t, withKey("/"))
		assert.Equal(t, "body", got.body, strings.Join(want, " "))
		assert.Equal(t, "header", got.Header.Get("X-Echo"), got.body)
		assert.Equal(t, "length", got.ContentLength, int64(len(got.body)))
	})
}

func TestSecretsHostOffersNoRanges(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(rig.Greeting))
	})
	eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
		for _, method := range []string{"GET", "HEAD"} {
			got := a.fetch(t, request{method: method, header: []string{"Range: bytes=3-"}})
			assert.Equal(t, "status", got.StatusCode, http.StatusOK)
			assert.Equal(t, "offer", got.Header.Get("Accept-Ranges"), "")
		}
	})
}

// A relayedStream is an answer whose pieces the test hands to the origin one by one.
type relayedStream chan string

// serve sends each piece at once, and ends at an empty one.
func (pieces relayedStream) serve(w http.ResponseWriter, r *http.Request) {
	packing := r.URL.Query().Get("packing")
	if packing == "" {
		return
	}
	w.Header().Set("Content-Type", cmp.Or(r.Header.Get("Accept"), "text/event-stream"))
	zipped := gzip.NewWriter(w)
	if packing != "plain" {
		w.Header().Set("Content-Encoding", "gzip")
		defer zipped.Close()
	}
	for {
		_ = http.NewResponseController(w).Flush()
		piece := ""
		select {
		case piece = <-pieces:
		case <-r.Context().Done():
		}
		switch {
		case piece == "":
			return
		case packing == "plain":
			_, _ = io.WriteString(w, piece)
		case packing == "gzip":
			_, _ = io.WriteString(zipped, piece)
			_ = zipped.Flush()
		default: // Each piece is a gzip member of its own.
			_, _ = io.WriteString(zipped, piece)
			_ = zipped.Close()
			zipped.Reset(w)
		}
	}
}

// step has the origin send a piece, and requires the client to get want before any more is sent.
func (pieces relayedStream) step(t *testing.T, resp *http.Response, piece, want string) {
	t.Helper()
	pieces <- piece
	got := make([]byte, len(want))
	if n, err := io.ReadFull(resp.Body, got); err != nil || string(got) != want {
		t.Fatalf("after %q the client got %q (%v), want %q", piece, got[:n], err, want)
	}
}

func (pieces relayedStream) end(t *testing.T, resp *http.Response) {
	t.Helper()
	pieces <- ""
	rest, err := io.ReadAll(resp.Body)
	assert.Must(t, err)
	assert.Equal(t, "the rest of the stream", string(rest), "")
}

func TestStreamIsPromptAndScrubbedAtEverySplit(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		pieces := make(relayedStream)
		s := siteSpeaking(t, proto, pieces.serve)
		eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
			for _, packing := range []string{"plain", "gzip", "members"} {
				resp := a.start(t, withKey("/?packing="+packing), io.Discard)
				pieces.step(t, resp, "data: 1\n\n", "data: 1\n\n")
				for _, form := range sentForms {
					// The client's read of the first line shows that the proxy has the rest too.
					for i := range form.sent {
						pieces.step(t, resp, "id: 1\ndata: "+form.sent[:i], "id: 1\n")
						pieces.step(t, resp, form.sent[i:]+"\n\n", "data: "+form.masked+"\n\n")
					}
				}
				pieces.step(t, resp, "data: "+keyValue[:9]+"\n\n", "data: "+keyValue[:9]+"\n\n")
				pieces.end(t, resp)
			}
		})
	})
}

func TestEachMessageOfOtherStreamsPassesAtOnce(t *testing.T) {
	t.Parallel()
	const sideband = "application/x-git-upload-pack-result"
	streams := []struct{ contentType, packing, message string }{
		{"text/event-stream", "plain", "event: delta\r\ndata: ECHO\r\n\r\n"},
		{"text/event-stream", "plain", "data: ECHO\r\r"},
		{"application/x-ndjson", "plain", `{"text":"ECHO"}` + "\n"},
		{"application/x-ndjson", "gzip", `{"text":"ECHO"}` + "\n"},
		{"application/json", "plain", `{"status":"ECHO"}` + "\r\n"},
		{sideband, "plain", "0018\x02ECHO\r"},
		{sideband, "plain", "0005\x01"},
		{"application/grpc", "plain", "\x00\x00\x00\x00\x14\x0a\x12ECHO"},
	}
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		pieces := make(relayedStream)
		s := siteSpeaking(t, proto, pieces.serve)
		eachAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), func(t *testing.T, a agent) {
			for _, stream := range streams {
				r := withKey("/?packing=" + stream.packing).withHeader("Accept: " + stream.contentType)
				resp := a.start(t, r.withHeader("Accept-Encoding: gzip"), io.Discard)
				for echo, masked := range map[string]string{keyValue: starsFor(keyValue), otherValue: otherValue} {
					pieces.step(t, resp,
						strings.Replace(stream.message, "ECHO", echo, 1), strings.Replace(stream.message, "ECHO", masked, 1))
				}
				pieces.end(t, resp)
			}
		})
	})
}

func TestHeadDoesNotWaitForTheEndOfTheFirstLine(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "Working")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, func(t *testing.T, a agent) {
		resp := a.start(t, withKey("/"), io.Discard)
		assert.Equal(t, "status", resp.StatusCode, http.StatusOK)
		assert.Must(t, resp.Body.Close())
	})
}

// An error may quote only a part of the value, which no search for the whole would find.
var keyPart = keyValue[:12]

func TestMalformedAnswerIsNotQuoted(t *testing.T) {
	t.Parallel()
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	answers := []string{
		"PART\r\n\r\n",
		"HTTP/1.1 PART OK\r\n\r\n",
		"PART 200 OK\r\n\r\n",
		"HTTP/1.1 200 VALUE\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.1 200 OK\r\nPART\r\n\r\n",
		"HTTP/1.1 200 OK\r\n PART\r\n\r\n",
		"HTTP/1.1 200 OK\r\nX-A: PART\x00\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: PART\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: PART\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nbroken off at PART",
		"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nVALUE",
		"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: VALUE\r\n\r\nVALUE",
		chunked + "PART\r\n",
		chunked + "0\r\nPART\r\n\r\n",
	}
	fill := strings.NewReplacer("PART", keyPart, "VALUE", keyValue)
	s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.URL.RawQuery)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, fill.Replace(answers[i]))
			conn.Close()
		}
	})
	p := serveKey(t, s, allow(s, writable)+keyOnSite)
	eachAgent(t, p, func(t *testing.T, a agent) {
		for i, answer := range answers {
			got := a.fetch(t, withKey("/?"+strconv.Itoa(i)))
			assert.Lacks(t, answer, got.String(), keyPart)
			failed := got.broken || got.StatusCode == http.StatusBadGateway
			assert.Equal(t, answer+" fails", failed, !strings.Contains(answer, "200 VALUE"))
		}
	})

	stopAndSearch(t, p, keyPart)
}

// sayGoAway ends an HTTP/2 connection at its first request, with keyPart as debug data.
func sayGoAway(conn net.Conn) {
	defer conn.Close()
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = framer.WriteSettings()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		head, isHead := frame.(*http2.MetaHeadersFrame)
		if !isHead {
			continue
		}
		if head.PseudoValue("path") == "/late" {
			const status200 = 0x88 // in HPACK's static table
			_ = framer.WriteHeaders(http2.HeadersFrameParam{
				StreamID: head.StreamID, BlockFragment: []byte{status200}, EndHeaders: true,
			})
		}
		_ = framer.WriteGoAway(head.StreamID, http2.ErrCodeInternal, []byte(keyPart))
		_ = conn.(*tls.Conn).CloseWrite()
	}
}

func TestDebugDataOfAGoAwayIsNotQuoted(t *testing.T) {
	t.Parallel()
	listener := rig.Listen(t, "127.0.0.1:0")
	s := rig.SiteAt(t, listener.Addr().(*net.TCPAddr).Port)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(rig.HTTP2)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go sayGoAway(tls.Server(conn, config))
		}
	}()
	p := serveKey(t, s, allow(s, writable)+keyOnSite)
	a := newAgent(t, p, rig.HTTP2)
	early := a.fetch(t, withKey("/"))
	assert.Equal(t, "status", early.StatusCode, http.StatusBadGateway)
	late := a.fetch(t, withKey("/late"))
	assert.Equal(t, "the late answer broke off", late.broken, true)
	assert.Lacks(t, "answers", early.String()+late.String(), keyPart)
	stopAndSearch(t, p, keyPart)
}
