package links

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// BenchmarkHugePage reports the proxy's peak memory while a client reads all that it may.
func BenchmarkHugePage(b *testing.B) {
	for name, handler := range hugePages() {
		b.Run(name, func(b *testing.B) {
			a := serve(b, anyHost(1), handler).agent(rig.HTTP1, "")
			for b.Loop() {
				resp := a.open(request{url: home + "/"})
				_, _ = io.Copy(io.Discard, resp.Body) // Some of these pages are cut off.
				resp.Body.Close()
			}
			a.ReportPeakMemory(b)
		})
	}
}

// BenchmarkStalledPages stalls pages of 8 MiB: their clients never read, or their origins
// never end them. It reports the proxy's peak memory, and the slowest of the healthy fetches
// by another role while those pages arrive, and by either role once they stand still.
func BenchmarkStalledPages(b *testing.B) {
	for _, staller := range []string{"client", "origin"} {
		for _, count := range []int{20, 200} {
			b.Run(fmt.Sprint(staller, "/", count), func(b *testing.B) {
				for b.Loop() {
					stallPages(b, "/"+staller, count)
				}
			})
		}
	}
}

func stallPages(b *testing.B, path string, count int) {
	wrote := make(chan error, count)
	s := serve(b, startingAt(path)+manyFetches+twoRoles, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if r.URL.Path == "/" {
			_, _ = w.Write(filler)
			return
		}
		wrote <- writeMiB(w, 8*mib)
		if r.URL.Path == "/origin" {
			<-r.Context().Done()
		}
	})
	scout := s.agent(rig.HTTP1, "scout")
	factory := s.agent(rig.HTTP1, "factory")
	timeFetch := func(a agent) time.Duration {
		start := time.Now()
		a.wantAdmitted(home + "/")
		return time.Since(start)
	}
	var alone, arriving, standing time.Duration
	for range 20 {
		alone = max(alone, timeFetch(scout), timeFetch(factory))
	}
	for range count {
		s.Dial(b).Send(b, s.expand("GET "+home+path+" HTTP/1.1\r\nHost: a.test:PORT\r\n"+
			scout.proxy.LoginLine()+"\r\n"))
	}
	for len(wrote) < count {
		arriving = max(arriving, timeFetch(factory))
	}
	for range count {
		assert.Must(b, <-wrote)
	}
	time.Sleep(2 * time.Second) // The last of them are still being parsed.
	for range 20 {
		standing = max(standing, timeFetch(scout), timeFetch(factory))
	}
	b.ReportMetric(alone.Seconds()*1000, "alone-ms")
	b.ReportMetric(arriving.Seconds()*1000, "arriving-ms")
	b.ReportMetric(standing.Seconds()*1000, "standing-ms")
	s.ReportPeakMemory(b)
}
