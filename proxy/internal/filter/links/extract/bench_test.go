//go:build unix

package extract

import (
	"strings"
	"syscall"
	"testing"
	"time"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports CPU time, which includes the collector's and no other program's.
func measure(b *testing.B, contentType string, page []byte) {
	b.ReportAllocs()
	var links []Link
	start := cpuTime(b)
	for b.Loop() {
		links = linksOf(contentType, page)
	}
	seconds := (cpuTime(b) - start).Seconds() / float64(b.N)
	b.ReportMetric(float64(len(page))/1e6/seconds, "MB/cpu-s")
	b.ReportMetric(seconds*1e3, "cpu-ms")
	b.ReportMetric(float64(len(links)), "links")
}

func BenchmarkLinks(b *testing.B) {
	const (
		prose  = "The council met on Monday, and heard what the new harbour would cost. "
		story  = "https://news.test/2026/12/the-harbour-story-@@"
		markup = `<div class="card wide"><span data-id="7">4 min</span><p>` + prose + "</p></div>\n"
	)
	for _, page := range []struct {
		name                string
		contentType         string
		start, filler, rest string
	}{
		{"HTML", asHTML, `<li><a class="title" href="item?id=@@&amp;p=1">The harbour</a>`, markup,
			`</li><li><a rel="nofollow" href="` + story + `">The harbour story</a></li>`},
		{"RSS", asFeed, "<item><title>The harbour</title><link>" + story + "</link><description>",
			"&lt;p&gt;" + prose + "&lt;/p&gt;", "</description></item>\n"},
		{"Atom", asFeed, `<entry><title>The harbour</title><link href="` + story + `"/><content>`,
			"&lt;p&gt;" + prose + "&lt;/p&gt;", "</content></entry>\n"},
		{"JSON", asJSON, `{"id":@@,"title":"The harbour","url":"` + story + `","notes":[`,
			`{"by":"ann","score":12,"text":"` + prose + `"},`, "null]},"},
		{"Markdown", asText, "- [The harbour story](" + story + ") ", prose, "\n"},
		{"Text", asText, "The harbour story is at " + story + ". ", prose, "\n"},
	} {
		item := page.start + page.rest
		fillerBytes := 1100*strings.Count(item, "@@") - len(item)
		if page.contentType == asJSON {
			fillerBytes -= 1100 // Its id is no link.
		}
		long := page.start + numbered(page.filler, fillerBytes) + page.rest
		b.Run(page.name+"/page", func(b *testing.B) {
			measure(b, page.contentType, []byte(numbered(long, 100_000)))
		})
		b.Run(page.name+"/listing", func(b *testing.B) {
			measure(b, page.contentType, []byte(numbered(item, 100_000)))
		})
	}
}

func BenchmarkHostilePages(b *testing.B) {
	for _, hostile := range hostilePages {
		b.Run(hostile.name, func(b *testing.B) {
			measure(b, hostile.contentType, []byte(hostile.start+numbered(hostile.pattern, hostileBytes)))
		})
	}
}
