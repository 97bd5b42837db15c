package links

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	mib = 1 << 20
	// beyondBuffers is more than the sockets between an origin and a client can hold, with
	// the top of a page.
	beyondBuffers = 32 * mib
)

var filler = bytes.Repeat([]byte("<p>"+strings.Repeat("a", 1020)+"\n"), 1024)

// writeMiB writes about size bytes, and returns the first error.
func writeMiB(w http.ResponseWriter, size int) error {
	for range size / mib {
		if _, err := w.Write(filler); err != nil {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}

func await[T any](t testing.TB, what string, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(rig.Patience):
		t.Fatal("timed out waiting for " + what)
	}
	return event
}

// A largeOrigin sends a head at once, and a large body when it is told to.
type largeOrigin struct {
	contentType string
	goOn        chan struct{}
	saw         chan string // the method, and how the writes ended
}

func newLargeOrigin(contentType string) largeOrigin {
	return largeOrigin{contentType, make(chan struct{}, 1), make(chan string, 1)}
}

func (o largeOrigin) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", o.contentType)
	_ = http.NewResponseController(w).Flush()
	select {
	case <-o.goOn:
		o.saw <- fmt.Sprint(r.Method, " ", writeMiB(w, beyondBuffers))
	case <-r.Context().Done():
		o.saw <- "a hang-up"
	}
}

func (o largeOrigin) wantWholeGet(t *testing.T) {
	t.Helper()
	o.goOn <- struct{}{}
	assert.Equal(t, "what the origin saw", await(t, "the origin's last write", o.saw), "GET <nil>")
}

func TestOriginFinishesWhileTheClientPauses(t *testing.T) {
	t.Parallel()
	for w, contentType := range map[rig.Protocol]string{
		rig.HTTP1: "text/html", rig.HTTP2: "application/pdf", rig.WithoutConnect: "text/event-stream",
	} {
		t.Run(contentType, func(t *testing.T) {
			origin := newLargeOrigin(contentType)
			a := serve(t, anyHost(1), origin.serve).agent(w, "")
			resp := a.open(request{url: home + "/"})
			defer resp.Body.Close()
			origin.wantWholeGet(t)

			size, err := io.Copy(io.Discard, resp.Body)
			assert.Must(t, err)
			assert.Equal(t, "bytes at the client", size, beyondBuffers)
			assert.Equal(t, "the record", a.awaitClose("/").Summary(), "close")
		})
	}
}

func TestOriginSeesNeitherALeavingNorAHead(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		origin := newLargeOrigin("application/pdf")
		a := serve(t, anyHost(1), origin.serve).agent(w, "")
		a.open(request{url: home + "/"}).Body.Close()
		a.transport.CloseIdleConnections()
		origin.wantWholeGet(t)
		assert.Equal(t, "the record", a.awaitClose("/").Summary(), "close client_closed")

		// The client has its answer, and can use its connection, before the origin has finished.
		assert.Equal(t, "HEAD", a.send(request{method: "HEAD", url: home + "/"}).Code, 200)
		a.wantNotLinked(home + "/made-up")
		origin.wantWholeGet(t)
	})
}

func TestEntryThatAllowsOnlyHeadSendsNoGet(t *testing.T) {
	t.Parallel()
	policy := strings.Replace(anyHost(0), "links:", "methods: [HEAD], links:", 1)
	a := serve(t, policy, chain.serve).agent(rig.HTTP1, "")
	assert.Equal(t, "status", a.send(request{method: "HEAD", url: home + "/"}).Code, 200)
	assert.Equal(t, "the origin's method", a.lastAtOrigin().Method, "HEAD")
}

func TestOriginSeesNoCutThatTheClientCanCause(t *testing.T) {
	t.Parallel()
	for reason, cause := range map[string]struct {
		limits string
		args   []string
	}{
		"idle":           {args: []string{"--idle-timeout", "1s"}},
		"limit_exceeded": {limits: "limits: {upload: 4KiB}\n"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			origin := newLargeOrigin("application/pdf")
			s := newWeb(t)
			s.startOrigin(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == "POST" {
					_, _ = io.Copy(io.Discard, r.Body)
				} else {
					origin.serve(w, r)
				}
			})
			const upload = "  - {host: a.test, HERE, links: 1}\n" +
				"  - {host: a.test, HERE, methods: [POST], paths: [/upload]}\n"
			s.startProxy(anyHost(1)+upload+cause.limits, cause.args...)
			a := s.agent(rig.HTTP2, "")
			resp := a.open(request{url: home + "/"})
			defer resp.Body.Close()
			if cause.limits != "" {
				// A body of unknown length is cut with its whole connection.
				body := io.MultiReader(bytes.NewReader(filler))
				post, err := http.NewRequestWithContext(t.Context(), "POST", s.expand(home+"/upload"), body)
				assert.Must(t, err)
				if answer, err := a.transport.RoundTrip(post); err == nil {
					answer.Body.Close()
				}
				s.awaitClose("/upload")
			}
			_, err := io.ReadAll(resp.Body)
			assert.Equal(t, "the client was cut", err != nil, true)

			origin.wantWholeGet(t)
			assert.Equal(t, "the record", s.awaitClose("/").Reason, reason)
		})
	}
}

func TestRequestIsSentThoughTheClientIsCutDuringTheHandshake(t *testing.T) {
	t.Parallel()
	s := newWeb(t)
	clientGone := make(chan struct{})
	config := s.site.ServerConfig(t)
	slow := config.Clone()
	slow.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		<-clientGone
		return config, nil
	}
	s.site.StartOrigin(t, slow, nil)
	s.startProxy(anyHost(1), "--idle-timeout", "1s")

	get, err := http.NewRequestWithContext(t.Context(), "GET", s.expand(home+"/"), nil)
	assert.Must(t, err)
	resp, err := s.agent(rig.HTTP2, "").transport.RoundTrip(get)
	close(clientGone)
	if err == nil {
		resp.Body.Close()
		t.Fatal("the client was not cut")
	}
	rig.Eventually(t, "the request at the origin", func() bool { return s.countAtOrigin() == 1 })
}

func TestInterimHeadsDoNotWaitForTheClient(t *testing.T) {
	t.Parallel()
	s := serve(t, anyHost(1), func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
	})
	c := s.Dial(t)
	c.Send(t, s.expand("GET "+home+"/ HTTP/1.1\r\nHost: a.test:PORT\r\n\r\n"))
	c.Expect(t, "HTTP/1.1 200")
}

func TestEachFetchHasItsOwnLookupAndConnection(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		s := newWeb(t)
		s.site.DNS.SetAnswer("a.test", rig.Answer{Addrs: []string{"127.0.0.1"}, TTL: 0})
		listener := rig.Listen(t, "127.0.0.1:0")
		s.site.Port = listener.Addr().(*net.TCPAddr).Port
		closed := make(chan struct{}, 8)
		var resumed atomic.Bool
		origin := &http.Server{
			TLSConfig: s.site.ServerConfig(t),
			Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				resumed.CompareAndSwap(false, r.TLS.DidResume)
			}),
			ConnState: func(_ net.Conn, state http.ConnState) {
				if state == http.StateClosed {
					closed <- struct{}{}
				}
			},
		}
		go func() { _ = origin.ServeTLS(listener, "", "") }()
		t.Cleanup(func() { origin.Close() })
		s.startProxy(anyHost(1))

		a := s.agent(w, "")
		var queries []int
		for range 3 {
			before := len(s.site.DNS.Queries())
			a.wantAdmitted(home + "/")
			await(t, "the connection's end while the client's stays open", closed)
			queries = append(queries, len(s.site.DNS.Queries())-before)
		}
		assert.Equal(t, "each fetch made the same queries", len(slices.Compact(queries)), 1)
		assert.Equal(t, "a session was resumed", resumed.Load(), false)
	})
}

func TestRevocationStopsAFetchWhoseClientHasLeft(t *testing.T) {
	t.Parallel()
	origin := newLargeOrigin("application/pdf")
	a := serve(t, anyHost(1), origin.serve).agent(rig.HTTP2, "")
	a.send(request{method: "HEAD", url: home + "/"})
	a.reload(anyHost(1) + "deny: [a.test]\n")
	assert.Equal(t, "what the origin saw", await(t, "the fetch's end", origin.saw), "a hang-up")
	assert.Equal(t, "the record", a.awaitClose("/").Summary(), "close revoked")
}
