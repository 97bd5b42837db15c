package inspect

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A downloadBench is an inspected HTTP/2 origin whose replies never end. That to /events is silent.
type downloadBench struct {
	*rig.Proxy
	sent endlessBody
}

// newDownloadBench puts the origin a round trip of rtt away from the proxy.
func newDownloadBench(b *testing.B, rtt time.Duration) *downloadBench {
	b.Helper()
	d := &downloadBench{}
	s := rig.NewSite(b, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			sendNoEvents(w, r)
			return
		}
		_, _ = io.Copy(w, &d.sent)
	})
	if rtt > 0 {
		origin := s.At("127.0.0.1")
		ln := rig.Listen(b, "127.0.0.1:0")
		s.Port = ln.Addr().(*net.TCPAddr).Port
		go relayLate(ln, origin, rtt/2)
	}
	d.Proxy = serve(b, s, allow(s, inspected)+roles("", "")).As("scout")
	return d
}

func sendNoEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// relayLate joins each connection to addr, with a delay each way.
func relayLate(ln net.Listener, addr string, delay time.Duration) {
	for {
		near, err := ln.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", addr)
		if err != nil {
			near.Close()
			continue
		}
		go copyLate(near, far, delay)
		go copyLate(far, near, delay)
	}
}

func copyLate(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 4096)
	go func() {
		defer to.Close()
		for c := range inFlight {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // The other direction notices a closed connection.
		}
	}()
	defer close(inFlight)
	buf := make([]byte, 256<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		inFlight <- chunk{append([]byte(nil), buf[:n]...), time.Now().Add(delay)}
	}
}

func BenchmarkPausedDownloads(b *testing.B) {
	for b.Loop() {
		d := newDownloadBench(b, 0)
		client := pausingClient(b, d.Proxy)
		for range 100 {
			startGet(b, client, d.Site.URL("/"))
		}
		awaitStall(b, &d.sent.taken)
		d.ReportPeakMemory(b)
	}
}

func BenchmarkLoneDownload(b *testing.B) {
	for _, rtt := range []time.Duration{0, 100 * time.Millisecond} {
		b.Run("rtt="+rtt.String(), func(b *testing.B) {
			const step = 1 << 20
			d := newDownloadBench(b, rtt)
			resp := startGet(b, d.InspectedClient(b, rig.HTTP2), d.Site.URL("/"))
			b.SetBytes(step)
			for b.Loop() {
				_, err := io.CopyN(io.Discard, resp.Body, step)
				assert.Must(b, err)
			}
		})
	}
}

// BenchmarkDownloadBesideIdleStreams times 30 MB over a round trip of 40 ms, while another
// role has event streams open.
func BenchmarkDownloadBesideIdleStreams(b *testing.B) {
	for _, streams := range []int{0, 4, 40} {
		b.Run(fmt.Sprint("streams=", streams), func(b *testing.B) {
			d := newDownloadBench(b, 40*time.Millisecond)
			idle := d.InspectedClient(b, rig.HTTP2)
			idle.Timeout = 0
			for range streams {
				startGet(b, idle, d.Site.URL("/events"))
			}
			for b.Loop() {
				resp := startGet(b, d.As("factory").InspectedClient(b, rig.HTTP2), d.Site.URL("/"))
				_, err := io.CopyN(io.Discard, resp.Body, 30e6)
				assert.Must(b, err)
				resp.Body.Close()
			}
		})
	}
}
