package inspect

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	wideWindow   = 4<<20 - 1
	narrowWindow = 128 << 10
)

// windowSite has an HTTP/2 origin that answers with a head alone, and never ends a stream.
// The head gives the stream's window, and the request's path as its Content-Type.
func windowSite(t *testing.T) *rig.Site {
	ln := rig.Listen(t, "127.0.0.1:0")
	s := rig.SiteAt(t, ln.Addr().(*net.TCPAddr).Port)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(rig.HTTP2)}
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go tellWindows(tls.Server(conn, config))
		}
	}()
	return s
}

// tellWindows ignores errors in writing, since the next read fails too.
func tellWindows(conn net.Conn) {
	defer conn.Close()
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = framer.WriteSettings()
	var window uint32
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if !f.IsAck() {
				window, _ = f.Value(http2.SettingInitialWindowSize)
				_ = framer.WriteSettingsAck()
			}
		case *http2.MetaHeadersFrame:
			var block bytes.Buffer
			encoder := hpack.NewEncoder(&block)
			_ = encoder.WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
			_ = encoder.WriteField(hpack.HeaderField{Name: "window", Value: strconv.Itoa(int(window))})
			_ = encoder.WriteField(hpack.HeaderField{Name: "content-type", Value: f.PseudoValue("path")[1:]})
			_ = framer.WriteHeaders(http2.HeadersFrameParam{
				StreamID: f.StreamID, BlockFragment: block.Bytes(), EndHeaders: true,
			})
		}
	}
}

// startGet returns an answer whose body stays unread until the test does so, or ends.
func startGet(t testing.TB, client *http.Client, url string) *http.Response {
	t.Helper()
	resp, err := client.Get(url)
	assert.Must(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

// A download's speed over a long round trip is its window.
func TestIdleStreamsNarrowNobodysWindow(t *testing.T) {
	t.Parallel()
	s := windowSite(t)
	p := serve(t, s, allow(s, inspected)+roles("", ""))
	wantWindow := func(what string, client *http.Client, want int) {
		t.Helper()
		got := startGet(t, client, s.URL("/application/zip")).Header.Get("Window")
		assert.Equal(t, "the window of "+what, got, strconv.Itoa(want))
	}
	busy := p.As("scout").InspectedClient(t, rig.HTTP2)
	for range 40 {
		startGet(t, busy, s.URL("/text/event-stream"))
	}
	for range 4 {
		wantWindow("a download beside event streams", busy, wideWindow)
	}
	wantWindow("another client", p.As("scout").InspectedClient(t, rig.HTTP2), wideWindow)
	wantWindow("another role", p.As("factory").InspectedClient(t, rig.HTTP2), wideWindow)
}

func TestIdleStreamsOfAnyTypeLeaveTheirTunnelAWideWindow(t *testing.T) {
	t.Parallel()
	s := windowSite(t)
	client := serve(t, s, allow(s, inspected)).InspectedClient(t, rig.HTTP2)
	client.Timeout = 0 // It would end the idle streams.
	for range 4 {
		startGet(t, client, s.URL("/application/x-ndjson"))
	}
	rig.Eventually(t, "a wide window", func() bool {
		resp := startGet(t, client, s.URL("/application/zip"))
		defer resp.Body.Close()
		return resp.Header.Get("Window") == strconv.Itoa(wideWindow)
	})
}

// pausingClient takes little of an answer that is not being read.
func pausingClient(t testing.TB, p *rig.Proxy) *http.Client {
	client := p.InspectedClient(t, rig.HTTP2)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	return client
}

const downloadBytes = wideWindow + 1<<20

func sendDownload(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.CopyN(w, &endlessBody{}, downloadBytes)
}

func wantDownload(t *testing.T, what string, resp *http.Response) {
	t.Helper()
	n, err := io.Copy(io.Discard, resp.Body)
	assert.Must(t, err)
	assert.Equal(t, "the size of "+what, n, downloadBytes)
}

// A client that opens many downloads and reads them in turn must not fill the budget.
func TestTunnelHasFewWideDownloadsThatPause(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP2, sendDownload)
	client := pausingClient(t, serve(t, s, allow(s, inspected)))
	for range 5 {
		startGet(t, client, s.URL("/"))
	}
	requests := s.Origin.Requests()
	assert.Equal(t, "the fourth's connection", requests[3].RemoteAddr, requests[0].RemoteAddr)
	assert.Equal(t, "the fifth shares it", requests[4].RemoteAddr == requests[0].RemoteAddr, false)
}

func TestPausedDownloadDoesNotHoldUpItsConnection(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP2, sendDownload)
	client := pausingClient(t, serve(t, s, allow(s, inspected)))
	paused := startGet(t, client, s.URL("/"))
	wantDownload(t, "another", startGet(t, client, s.URL("/")))
	wantDownload(t, "the one that paused", paused)
	requests := s.Origin.Requests()
	assert.Equal(t, "the second's connection", requests[1].RemoteAddr, requests[0].RemoteAddr)
}

// Each tunnel makes the proxy hold three wide windows, and twelve are more than it may.
func TestPausedDownloadsAreEvictedVisibly(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	s := siteSpeaking(t, rig.HTTP2, sendDownload)
	p := serve(t, s, allow(s, inspected))
	alone := startGet(t, pausingClient(t, p), s.URL("/"))
	var paused []*http.Response
	for range 12 {
		client := pausingClient(t, p)
		for range 3 {
			paused = append(paused, startGet(t, client, s.URL("/")))
		}
		wantDownload(t, "one that is read", startGet(t, client, s.URL("/")))
	}
	p.Await(t, "close limit_exceeded")
	assert.Contains(t, "the log", p.Stdout(), "the memory for HTTP/2 answers")
	_, err := io.Copy(io.Discard, paused[0].Body)
	assert.Equal(t, "the first looks whole", err == nil, false)
	wantDownload(t, "the last", paused[len(paused)-1])
	wantDownload(t, "one that is alone in its tunnel", alone)
}

// The origin never answers the handshake, so nothing reads the uploads.
func TestUploadsThatWaitAreEvictedVisibly(t *testing.T) {
	t.Parallel()
	const room = 256
	silent := rig.Listen(t, "127.0.0.1:0")
	s := rig.SiteAt(t, silent.Addr().(*net.TCPAddr).Port)
	p := serve(t, s, allow(s, inspected)+roles("", ""))
	answers := make(chan string, 2*room)
	upload := func(role string, uploads int) {
		c := openSession(t, p.As(role), rig.HTTP2)
		for range uploads {
			c.sendFrames(t, request{
				method: "PUT", path: "/", host: s.Authority(),
				header: []string{"Content-Length: 5000000"}, body: "start", unfinished: true,
			})
		}
		go func() {
			for {
				frame, err := c.framer.ReadFrame()
				if err != nil {
					return
				}
				if head, isHead := frame.(*http2.MetaHeadersFrame); isHead {
					answers <- role + " " + head.PseudoValue("status")
				}
			}
		}()
	}
	upload("factory", 1)
	for range 4 {
		upload("scout", room/4)
	}
	p.Await(t, "request deny limit_exceeded")
	assert.Equal(t, "the answer", <-answers, "scout 503")
	assert.Equal(t, "evictions", strings.Count(p.Stdout(), "the memory for HTTP/2 uploads"), 1)
}
