package inspect

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestCancelledRequestsAreNoDenials(t *testing.T) {
	t.Parallel()
	for _, origin := range []rig.Protocol{rig.HTTP1, rig.HTTP2} {
		for _, cancels := range []int{20, 50} {
			t.Run(strconv.Itoa(cancels)+" to "+origin.Name(), func(t *testing.T) {
				t.Parallel()
				release := make(chan struct{})
				s := siteSpeaking(t, origin, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/never" {
						<-r.Context().Done()
						return
					}
					feed(release)(w, r)
				})
				p := serve(t, s, allow(s, readOnly))
				client := p.InspectedClient(t, rig.HTTP2)
				// Go counts a cancelled stream as open for a while, and would dial again.
				strict := &http.HTTP2Config{StrictMaxConcurrentRequests: true}
				client.Transport.(*http.Transport).HTTP2 = strict
				bystander, err := client.Get(s.URL("/feed"))
				assert.Must(t, err)
				defer bystander.Body.Close()

				for range 3 {
					cancelGets(t, client, s.URL("/never"), cancels)
				}
				close(release)
				page, err := io.ReadAll(bystander.Body)
				assert.Must(t, err)
				assert.Equal(t, "the other stream", string(page), rig.Greeting)
				client.CloseIdleConnections()
				wantOnlyCancels(t, p.Stop(t))
			})
		}
	}
}

// cancelGets starts n requests at once, and cancels each within 10 ms.
func cancelGets(t *testing.T, client *http.Client, url string, n int) {
	t.Helper()
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			wait := 10 * time.Millisecond * time.Duration(i+1) / time.Duration(n)
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			r, _ := http.NewRequestWithContext(ctx, "GET", url, nil) // The URL is well-formed.
			resp, err := client.Do(r)
			if err == nil {
				resp.Body.Close()
				t.Errorf("a request that has no answer got %s", resp.Status)
			}
		})
	}
	all.Wait()
}

// wantOnlyCancels requires one tunnel, in which every request for /never ends
// as client_closed and nothing else goes wrong.
func wantOnlyCancels(t *testing.T, log []rig.Record) {
	t.Helper()
	assert.Equal(t, "tunnels", count(log, "connect allow"), 1)
	cancelled := map[string]bool{}
	for _, r := range log {
		switch {
		case r.Summary() == "request error client_closed":
			cancelled[r.ID] = true
		case r.Decision == "allow":
			if r.Path == "/never" {
				cancelled[r.ID] = true
			}
		case cancelled[r.ID]:
			assert.Equal(t, "end of a cancelled request", r.Summary(), "close client_closed")
		default:
			assert.Equal(t, "other record", r.Summary(), "close")
		}
	}
	assert.Equal(t, "some cancels are logged", len(cancelled) > 0, true)
}

// nodeCancels cancels streams within 10 ms, 20 at a time, and then prints a page
// from the same tunnel.
const nodeCancels = `
const http = require("http"), http2 = require("http2"), tls = require("tls");
const url = new URL(process.argv[1]), proxy = new URL(process.env.HTTPS_PROXY);
const connect = {host: proxy.hostname, port: proxy.port, method: "CONNECT", path: url.host};
http.request({...connect, agent: new http.Agent()}).on("connect", async (_, socket) => {
  const secure = tls.connect({socket, servername: url.hostname, ALPNProtocols: ["h2"]});
  const session = http2.connect(url.origin, {createConnection: () => secure});
  const ended = stream => new Promise(done => stream.on("close", done).on("error", done));
  await ended(session.request({":path": "/"}).resume());
  for (let round = 0; round < 5; round++) {
    await Promise.all(Array.from({length: 20}, (_, i) => {
      const stream = session.request({":path": "/never"});
      setTimeout(() => stream.close(http2.constants.NGHTTP2_CANCEL), i / 2);
      return ended(stream);
    }));
  }
  session.request({":path": "/"}).on("end", () => session.close()).pipe(process.stdout);
}).end();`

func TestCancelsDoNotFailARun(t *testing.T) {
	t.Parallel()
	node := need(t, "node")
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/never") {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, rig.Greeting)
	})
	log := rig.WriteFile(t, "audit.jsonl", "")
	got := run(t, s, allow(s, readOnly), nil,
		"--fail-on-deny", "--audit-log", log, "--", node, "-e", nodeCancels, s.URL("/"))
	assert.Equal(t, "exit status", got.Code, 0)
	assert.Equal(t, "page", got.Stdout, rig.Greeting)
	wantOnlyCancels(t, rig.ReadRecords(t, log))
}
