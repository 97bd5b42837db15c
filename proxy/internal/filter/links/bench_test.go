package links

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/test/assert"
)

// A loggedFlow encodes a page's event as the proxy does.
type loggedFlow struct {
	rules *policy.Policy
	log   *audit.Log
}

func (loggedFlow) ID() string               { return "0123456789abcdef0123" }
func (loggedFlow) Role() string             { return "" }
func (f loggedFlow) Policy() *policy.Policy { return f.rules }

func (f loggedFlow) NoteLinks(page audit.PageLinks) {
	f.log.Note(&audit.Record{Event: audit.Links, Links: page.Links, Start: page.Start})
}

// listing returns a page of stories, each with one link in about 900 bytes of markup.
func listing(stories int) string {
	var page strings.Builder
	page.WriteString("<!doctype html><script>" + strings.Repeat("let a = b < c;\n", 2000))
	page.WriteString("</script>")
	for i := range stories {
		link := fmt.Sprintf("/2031/03/the-longest-tail-%d", i)
		if i%2 == 0 {
			link = fmt.Sprintf("https://site%d.example%s?from=list&amp;n=1", i%40, link)
		}
		fmt.Fprintf(&page, `<article class="card card-wide" data-id="%d"><h2 class="title">`+
			`<a class="story" href="%s">The longest tail</a></h2>`+
			`<img src="/images/%d.webp" alt="A plover" width="640" height="360">%s</article>`,
			i, link, i, strings.Repeat(
				`<p class="summary">A plover was seen on the shore with <em>a very long tail</em>, `+
					"and those who measured it could hardly believe what they had found there.</p>\n", 4))
	}
	return page.String()
}

// BenchmarkLearn holds a page, finds its links, logs their hashes and remembers them.
// Each page has another host, so half of its links are new. Run it with -cpu 1.
func BenchmarkLearn(b *testing.B) {
	file := filepath.Join(b.TempDir(), "policy.yml")
	assert.Must(b, os.WriteFile(file, []byte("version: 1\nallow: [{host: '*', links: 1}]"), 0o600))
	rules, err := policy.Load(policy.Config{File: file})
	assert.Must(b, err)
	flow := loggedFlow{rules, audit.NewLog(io.Discard, audit.LogOptions{})}
	for _, stories := range []int{100, 4000} {
		b.Run(fmt.Sprint("links=", stories), func(b *testing.B) {
			text := listing(stories)
			m, s := startedMemory()
			shared := budget.New(2 * maxPageBytes)
			b.SetBytes(int64(len(text)))
			for i := 0; b.Loop(); i++ {
				spool := shared.NewSpool("", func() { b.Error("the page lost its memory") })
				p := &page{
					flow:     flow,
					url:      weburl.URL(fmt.Sprintf("https://a%d.example/", i)),
					trail:    &trail{start: s},
					memory:   m,
					newSpool: func() *budget.Spool { return spool },
				}
				p.readHead(http.StatusOK, http.Header{"Content-Type": {"text/html"}})
				_, err := io.Copy(io.Discard, p.readBody(strings.NewReader(text)))
				assert.Must(b, err)
				spool.Close()
			}
			assert.Equal(b, "all were learnt", len(m.links) >= stories, true)
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkFullMemory reports the heap of one role that has learnt a million links, and
// all the aliases that it keeps.
func BenchmarkFullMemory(b *testing.B) {
	for _, shape := range []struct{ urlBytes, perPage int }{
		{33, 5000}, {49, 5000}, {65, 100}, {33, 4}, {33, 1}, {257, 100},
	} {
		b.Run(fmt.Sprintf("url=%d/page=%d", shape.urlBytes, shape.perPage), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				m, s := startedMemory()
				urls := make([]weburl.URL, shape.perPage)
				for n := 0; n < 1_000_000; n += shape.perPage {
					for i := range urls {
						urls[i] = weburl.URL(fmt.Sprintf("%s%0*d", front, shape.urlBytes-len(front), n+i))
					}
					m.learn(linksTo(urls...), &trail{start: s, from: fmt.Sprintf("%020d", n)})
				}
				for n := range 2 * maxAliases {
					key := weburl.URL(fmt.Sprint(front, n)).Key()
					m.learnAliases([]alias{{key, key}})
				}
				b.ReportMetric((liveHeap()-before)/1e6, "heap-MB")
				b.ReportMetric(float64(len(m.links)), "links")
			}
		})
	}
}
