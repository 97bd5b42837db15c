package inspect

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// eachPair runs a test for each pair of protocols that client and origin can have.
func eachPair(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *rig.Proxy, rig.Protocol)) {
	t.Helper()
	for _, pair := range [][2]rig.Protocol{{rig.HTTP1, rig.HTTP1}, {rig.HTTP2, rig.HTTP1}, {rig.HTTP2, rig.HTTP2}} {
		t.Run(pair[0].Name()+" to "+pair[1].Name(), func(t *testing.T) {
			t.Parallel()
			s := siteSpeaking(t, pair[1], handler)
			test(t, serve(t, s, allow(s, inspected)), pair[0])
			assert.Equal(t, "the origin spoke HTTP/2", s.Origin.Requests()[0].ProtoMajor == 2, pair[1] == rig.HTTP2)
		})
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	rc := http.NewResponseController(w)
	_ = rc.EnableFullDuplex() // HTTP/2 always is
	w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	for buf := make([]byte, 32<<10); ; {
		n, err := r.Body.Read(buf)
		_, _ = w.Write(buf[:n])
		if rc.Flush() != nil || err != nil {
			return
		}
	}
}

// No piece is sent until the last has come back, so buffering either way would hang.
func TestEventsAndBigBodiesStream(t *testing.T) {
	t.Parallel()
	eachPair(t, echo, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		const event = "data: tick\n\n"
		body, send := io.Pipe()
		defer send.Close()
		go func() { _, _ = io.WriteString(send, event) }()
		resp, err := p.InspectedClient(t, proto).Post(p.Site.URL("/"), "text/event-stream", body)
		assert.Must(t, err)
		defer resp.Body.Close()
		for i := range 3 {
			if i > 0 {
				_, _ = io.WriteString(send, event)
			}
			got := make([]byte, len(event))
			_, err := io.ReadFull(resp.Body, got)
			assert.Must(t, err)
			assert.Equal(t, "event", string(got), event)
		}

		big := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), 16<<20) }
		go func() { _, err := io.Copy(send, big()); send.CloseWithError(err) }()
		assert.Equal(t, "digest", digest(t, resp.Body), digest(t, big()))
	})
}

func TestStartOfASizedAnswerArrivesAtOnce(t *testing.T) {
	t.Parallel()
	eachPair(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "start")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		resp, err := p.InspectedClient(t, proto).Get(p.Site.URL("/"))
		assert.Must(t, err)
		defer resp.Body.Close()
		start, err := io.ReadAll(io.LimitReader(resp.Body, 5))
		assert.Must(t, err)
		assert.Equal(t, "start", string(start), "start")
	})
}

func digest(t *testing.T, r io.Reader) string {
	t.Helper()
	h := sha256.New()
	_, err := io.Copy(h, r)
	assert.Must(t, err)
	return fmt.Sprintf("%x", h.Sum(nil))
}

func TestRequestAndAnswerPassUntouched(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = io.WriteString(z, rig.Greeting)
	assert.Must(t, z.Close())
	eachPair(t, func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), http.Header{"Content-Encoding": {"gzip"}, "Set-Cookie": {"a=1", "b=2"}, "Location": {"/next"}, "Date": nil})
		w.WriteHeader(http.StatusFound)
		_, _ = w.Write(packed.Bytes())
	}, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		c := openSession(t, p, proto)
		paths := []string{"/a?b=1;c=%zz&&d=%2f+&b=0", "/a?", "//a/../b%2fc;d", `/"é"/{a}|%7e`}
		for i, path := range paths {
			header := []string{"Accept-Encoding: br, gzip", "X-Forwarded-For: agent"}[:i%3]
			reply := c.ask(t, request{path: path, header: header})
			assert.Equal(t, "status", reply.Code, 302)
			assert.Equal(t, "body", reply.Body, packed.String())
			reply.Header.Del("Content-Length")
			assert.Equal(t, "answer's header", fmt.Sprint(reply.Header), "map[Content-Encoding:[gzip] Location:[/next] Set-Cookie:[a=1 b=2]]")

			got := p.Site.Origin.Requests()[i]
			assert.Equal(t, "target", got.RequestURI, path)
			var lines []string
			for _, name := range slices.Sorted(maps.Keys(got.Header)) {
				lines = append(lines, name+": "+got.Header.Get(name))
			}
			assert.Equal(t, "request's header", strings.Join(lines, "\n"), strings.Join(header, "\n"))
		}
	})
}

func TestTruncatedAnswerStaysTruncated(t *testing.T) {
	t.Parallel()
	eachPair(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", "100")
		}
		_, _ = io.WriteString(w, "start")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		for _, path := range []string{"/sized", "/unsized"} {
			resp, err := p.InspectedClient(t, proto).Get(p.Site.URL(path))
			if err == nil {
				_, err = io.ReadAll(resp.Body)
				resp.Body.Close()
			}
			assert.Equal(t, path+" looks whole", err == nil, false)
		}
		assert.Equal(t, "status", p.Await(t, "close connect_failed").Status, 200)
	})
}
