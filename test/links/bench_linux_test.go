package links

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// BenchmarkHugePage reports the proxy's peak memory while a client reads all that it may.
func BenchmarkHugePage(b *testing.B) {
	for name, handler := range hugePages() {
		b.Run(name, func(b *testing.B) {
			a := serve(b, anyHost(1), handler).agent(http1, "")
			for b.Loop() {
				resp := a.open(request{url: home + "/"})
				_, _ = io.Copy(io.Discard, resp.Body) // Some of these pages are cut off.
				resp.Body.Close()
			}
			a.reportPeak(b)
		})
	}
}

// BenchmarkStalledClients reports the proxy's peak memory while clients leave pages of 8 MiB
// unread. A healthy client of another role must still get its page.
func BenchmarkStalledClients(b *testing.B) {
	for _, clients := range []int{20, 200} {
		b.Run(strconv.Itoa(clients), func(b *testing.B) {
			wrote := make(chan error, clients)
			s := serve(b, startingAt("/large")+manyFetches+twoRoles, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/html")
				if r.URL.Path == "/large" {
					wrote <- writeMiB(w, 8*mib)
				}
				_, _ = io.WriteString(w, anchors("/story"))
			})
			for b.Loop() {
				for range clients {
					s.Dial(b).Send(b, s.expand("GET "+home+"/large HTTP/1.1\r\nHost: a.test:PORT\r\n"+
						"Proxy-Authorization: "+s.agent(http1, "scout").login.Get("Proxy-Authorization")+"\r\n\r\n"))
				}
				s.agent(http1, "factory").wantAdmitted(home+"/", home+"/story")
				for range clients {
					assert.Must(b, await(b, "an origin's last write", wrote))
				}
				s.agent(http1, "factory").wantAdmitted(home+"/", home+"/story")
			}
			s.reportPeak(b)
		})
	}
}

func (s *scene) reportPeak(b *testing.B) {
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(s.processStatus())
	kib, err := strconv.Atoi(peak[1])
	assert.Must(b, err)
	b.ReportMetric(float64(kib)*1024/1e6, "peak-resident-MB")
}

// processStatus finds the proxy among the benchmark's children.
func (s *scene) processStatus() string {
	lists, err := filepath.Glob("/proc/self/task/*/children")
	assert.Must(s.t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // A thread that has ended has none.
		for pid := range strings.FieldsSeq(string(children)) {
			if strings.Contains(rig.ReadFile(s.t, "/proc/"+pid+"/cmdline"), s.PolicyFile) {
				return rig.ReadFile(s.t, "/proc/"+pid+"/status")
			}
		}
	}
	s.t.Skip("this kernel does not list a process's children")
	return ""
}
