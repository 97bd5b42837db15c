package links

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/links/extract"
	"github.com/fetchgate/fetchgate/test/assert"
)

const front weburl.URL = "https://a.example/"

func startedMemory() (*memory, *start) {
	s := &start{url: front, key: front.Key()}
	m := newMemory()
	m.setStarts(map[weburl.Key]*start{s.key: s})
	return m, s
}

func linksTo(urls ...weburl.URL) []extract.Link {
	var links []extract.Link
	for _, url := range urls {
		links = append(links, extract.Link{URL: url, Key: url.Key()})
	}
	return links
}

func TestLinkKeepsItsSpellingAndItsShortestTrail(t *testing.T) {
	m, s := startedMemory()
	m.learn(linksTo(front+"%7Ea"), &trail{start: s, from: "far", distance: 2})
	m.learn(linksTo(front+"~a"), &trail{start: s, from: "near", distance: 1})
	m.learn(linksTo(front+"%7e%61"), &trail{start: s, from: "farthest", distance: 3})
	url, found := m.find((front + "~a").Key())
	assert.Equal(t, "spelling", url, front+"%7Ea")
	assert.Equal(t, "trail", found.from, "near")
	assert.Equal(t, "bytes", m.bytes, allocated(len(url))+trailBytes)

	m.setStarts(nil)
	assert.Equal(t, "bytes once all is forgotten", m.bytes, 0)
	m.learn(linksTo(front+"late"), &trail{start: s, distance: 1})
	assert.Equal(t, "links from a page whose start URL is gone", len(m.links), 0)
}

func TestLongLinksPushOutThoseNotShownAgain(t *testing.T) {
	m, s := startedMemory()
	m.learn(linksTo(front+"menu", front+"once"), &trail{start: s, distance: 1})
	long := front + weburl.URL(strings.Repeat("a", 4000))
	for i := range 2000 {
		story := long + weburl.URL(fmt.Sprint(i))
		m.learn(linksTo(story), &trail{start: s, distance: 1})
		if i == 1000 {
			m.learn(linksTo(front+"menu"), &trail{start: s, distance: 1})
		}
	}
	for url, want := range map[weburl.URL]bool{
		front: true, front + "menu": true, front + "once": false,
		long + "0": false, long + "1999": true,
	} {
		_, found := m.find(url.Key())
		assert.Equal(t, string(url[len(url)-8:])+" is known", found != nil, want)
	}
}
