package links

import (
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestNearlyKnownURLs(t *testing.T) {
	for _, tt := range []struct {
		known, asked weburl.URL
		near         bool
	}{
		{"b.example/a", "b.example/a/", true},
		{"www.b.example/a", "b.example/A", true},
		{"b.example/item?id=7", "b.example/item?id=8", true},
		{"b.example/story/1", "b.example/story/2", true},
		{"b.example/2031/longest-tail.html", "b.example/2031/longest-tail.htm", true},
		{"b.example/2031/the-longest-tail", "b.example/2031/the-long-tail", true},
		{"news.example/2031/tail", "new.example/2031/tail", true},

		{"b.example/a", "b.example/b", false},
		{"b.example/faq", "b.example/rss", false},
		{"b.example/", "b.example/en", false},
		{"b.example/news", "b.example/new", false},
		{"b.example/posts", "b.example/ports/a", false},
		{"b.example/", "c.example/", false},
		{"abc.example/news/world/today", "xyz.example/news/world/today", false},
		{"b.example/2031/longest-tail", "b.example/2031/shortest-ear", false},
	} {
		m, s := startedMemory()
		known := "https://" + tt.known
		m.learn(linksTo(known), &trail{start: s, distance: 1})
		var want weburl.URL
		if tt.near {
			want = known
		}
		assert.Equal(t, string(tt.asked), m.nearest("https://"+tt.asked), want)
	}
}
