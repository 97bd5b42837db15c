package inspect

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	loadTime = 20 * time.Second
	// The usual load has this many healthy agents, and as many of each kind of stall.
	usualAgents = 4
	// A healthy agent waits thinkTime between requests, and a stalled one retries after retryTime.
	thinkTime = 200 * time.Millisecond
	retryTime = time.Second
	// The origin never reads a call of this size.
	largeCallBytes = 9_000_000
)

const loadPolicy = `version: 1
start: [https://pages.test:PORT/page, https://pages.test:PORT/large, https://pages.test:PORT/stalled]
limits: {fetches: 1000000/h}
allow:
  - {host: api.test, ports: [PORT], addresses: [127.0.0.0/8], api: anthropic}
  - {host: files.test, ports: [PORT], addresses: [127.0.0.0/8], methods: ["*"]}
  - {host: pages.test, ports: [PORT], addresses: [127.0.0.0/8], links: 1}
`

// BenchmarkLoad reports the proxy's peak memory, and what healthy agents of two roles see,
// while one of the roles also stalls in every budget. The stalls begin over the first half.
func BenchmarkLoad(b *testing.B) {
	for _, times := range []int{1, 10} {
		for _, stalls := range []int{0, times * usualAgents} {
			b.Run(fmt.Sprintf("times=%d/stalls=%d", times, stalls), func(b *testing.B) {
				for b.Loop() {
					newLoad(b).run(times*usualAgents, stalls)
				}
			})
		}
	}
}

type load struct {
	*rig.Proxy
	b   *testing.B
	ctx context.Context

	mu       sync.Mutex
	times    []time.Duration // of the healthy requests
	failures int
}

func newLoad(b *testing.B) *load {
	s := rig.NewSite(b, serveLoad, "api.test", "files.test", "pages.test")
	policy := strings.ReplaceAll(loadPolicy, "PORT", fmt.Sprint(s.Port))
	l := &load{Proxy: serve(b, s, policy+roles("", "")), b: b}
	var cancel context.CancelFunc
	l.ctx, cancel = context.WithTimeout(b.Context(), loadTime)
	b.Cleanup(cancel)
	return l
}

var loadPage = strings.Repeat(strings.Repeat("word ", 195)+`<a href="/page">link</a> `, 100)

func serveLoad(w http.ResponseWriter, r *http.Request) {
	sendPages := func(n int) {
		w.Header().Set("Content-Type", "text/html")
		for range n {
			_, _ = io.WriteString(w, loadPage)
		}
	}
	switch {
	case r.ContentLength == largeCallBytes, r.URL.Path == "/upload":
		<-r.Context().Done()
	case r.URL.Path == "/events":
		sendNoEvents(w, r)
	case r.URL.Path == "/download":
		sendDownload(w, r)
	case r.URL.Path == "/page":
		sendPages(1)
	case r.URL.Path == "/large":
		sendPages(80)
	case r.URL.Path == "/stalled":
		sendPages(12)
		<-r.Context().Done()
	default:
		bodySize(w, r)
	}
}

func (l *load) run(agents, stalls int) {
	var all sync.WaitGroup
	for i := range agents {
		role := []string{"scout", "factory"}[i%2]
		all.Go(func() { l.work(l.newClient(role), time.Duration(i)*thinkTime/time.Duration(agents)) })
	}
	for _, stall := range l.stalls() {
		for i := range stalls {
			client := l.newClient("scout")
			start := time.Duration(i) * loadTime / 2 / time.Duration(stalls)
			all.Go(func() {
				for delay := start; l.sleep(delay); delay = retryTime {
					stall(client)
				}
			})
		}
	}
	all.Wait()

	slices.Sort(l.times)
	for unit, percentile := range map[string]int{"median-ms": 50, "p99-ms": 99, "max-ms": 100} {
		l.b.ReportMetric(l.times[(len(l.times)-1)*percentile/100].Seconds()*1000, unit)
	}
	l.b.ReportMetric(float64(len(l.times)), "healthy")
	l.b.ReportMetric(float64(l.failures), "failed")
	l.b.ReportMetric(float64(strings.Count(l.Stdout(), "the memory for")), "evicted")
	l.ReportPeakMemory(l.b)
}

func (l *load) newClient(role string) *http.Client { return pausingClient(l.b, l.As(role)) }

// sleep reports whether the load goes on.
func (l *load) sleep(d time.Duration) bool {
	select {
	case <-l.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// work sends a model call, reads a page and downloads a file, each of 100 KB, over and over.
func (l *load) work(client *http.Client, delay time.Duration) {
	call := modelCall(100_000).body
	requests := []func() bool{
		func() bool { return drain(l.ask(client, "api.test", "/v1/messages", strings.NewReader(call))) },
		func() bool { return drain(l.ask(client, "pages.test", "/page", nil)) },
		func() bool { return drain(l.ask(client, "files.test", "/page", nil)) },
	}
	for i := 0; l.sleep(delay); i++ {
		delay = thinkTime
		start := time.Now()
		succeeded := requests[i%len(requests)]()
		l.mu.Lock()
		l.times = append(l.times, time.Since(start))
		if !succeeded && l.ctx.Err() == nil {
			l.failures++
		}
		l.mu.Unlock()
	}
}

// stalls returns each way to stall. One that returns has been ended by the proxy.
func (l *load) stalls() []func(*http.Client) {
	largeCall := modelCall(largeCallBytes).body
	leaveUnread := func(client *http.Client, host, path string) {
		if resp := l.ask(client, host, path, nil); resp != nil {
			context.AfterFunc(l.ctx, func() { resp.Body.Close() })
		}
	}
	return []func(*http.Client){
		func(c *http.Client) { drain(l.ask(c, "api.test", "/v1/messages", strings.NewReader(largeCall))) },
		func(c *http.Client) { drain(l.ask(c, "files.test", "/upload", &endlessBody{})) },
		func(c *http.Client) {
			body, rest := io.Pipe()
			defer rest.Close()
			context.AfterFunc(l.ctx, func() { rest.Close() })
			go func() { _, _ = io.WriteString(rest, largeCall[:70_000]) }()
			drain(l.ask(c, "api.test", "/v1/messages", body))
		},
		func(c *http.Client) { drain(l.ask(c, "files.test", "/events", nil)) },
		func(c *http.Client) {
			// To reach the second download, the proxy must hold a window of the first.
			leaveUnread(c, "files.test", "/download")
			drain(l.ask(c, "files.test", "/download", nil))
			<-l.ctx.Done()
		},
		func(c *http.Client) { drain(l.ask(c, "pages.test", "/stalled", nil)) },
		func(c *http.Client) {
			leaveUnread(c, "pages.test", "/large")
			<-l.ctx.Done()
		},
	}
}

// ask sends a GET, or a POST if there is a body. It returns nil if no answer comes.
func (l *load) ask(client *http.Client, host, path string, body io.Reader) *http.Response {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(l.ctx, method, "https://"+l.Site.At(host)+path, body)
	if err != nil {
		panic(err)
	}
	r.Header.Set("Content-Type", "application/json")
	resp, _ := client.Do(r)
	return resp
}

// drain reports whether an answer is a whole 200.
func drain(resp *http.Response) bool {
	if resp == nil {
		return false
	}
	defer resp.Body.Close()
	_, err := io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
