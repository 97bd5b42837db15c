package links

import (
	"sync"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/links/extract"
)

// These keep a role's full memory of links under 20 MB.
const (
	maxKnownLinks = 100_000
	maxKnownBytes = 6 << 20 // of URLs, and of the trails to them
	trailBytes    = 80      // with its id
)

// A trail says how the role came to know a URL. The links of one page share theirs.
type trail struct {
	start     *start
	from      string // the id of the request that taught it; "" for a start URL
	distance  int
	redirects int // how many in a row led to it
	users     int // how many links have it; guarded by the memory's lock
}

func (t *trail) isShorterThan(other *trail) bool {
	if t.distance != other.distance {
		return t.distance < other.distance
	}
	return t.redirects < other.redirects
}

// A start is a URL from which all trails begin.
type start struct {
	url    weburl.URL
	key    weburl.Key
	source string // the id of its row in a sources file, if it has one

	fromBacklog bool
	distance    int // 0, unless it is a backlog's URL that is on no source
}

// A link is a URL that was learnt. Links form a ring, from the oldest to the newest.
type link struct {
	url          weburl.URL
	trail        *trail
	older, newer *link
}

// A memory holds the URLs that one role may ask for.
type memory struct {
	mu     sync.Mutex
	starts map[weburl.Key]*start
	links  map[weburl.Key]*link
	ring   link // Its newer is the oldest link, and its older the newest.
	bytes  int

	chains  recentMap[weburl.Key, redirectChain] // by the URL that each leads to
	aliases recentMap[weburl.Key, weburl.Key]    // from the mistaken URL to the one that was meant
	askedAs recentMap[weburl.Key, weburl.URL]    // from the proxy's own redirects to their sources
}

func newMemory() *memory {
	m := &memory{links: map[weburl.Key]*link{}}
	m.chains.size = maxChains
	m.aliases.size = maxAliases
	m.askedAs.size = maxAskedAs
	m.ring.older = &m.ring
	m.ring.newer = &m.ring
	return m
}

// setStarts replaces the start URLs, and forgets what came from those that are gone.
func (m *memory) setStarts(starts map[weburl.Key]*start) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.starts = starts
	for key, l := range m.links {
		if !m.stillHas(l.trail.start) {
			m.forget(key)
		}
	}
}

// stillHas reports whether a start URL remains, and has not moved further out.
func (m *memory) stillHas(s *start) bool {
	now := m.starts[s.key]
	return now != nil && now.distance <= s.distance
}

// find returns a URL as it is remembered, and the trail to it. That is nil if it is unknown.
func (m *memory) find(key weburl.Key) (weburl.URL, *trail) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.findLocked(key)
}

func (m *memory) findLocked(key weburl.Key) (weburl.URL, *trail) {
	s := m.starts[key]
	l := m.links[key]
	if s != nil && (l == nil || s.distance <= l.trail.distance) {
		return s.url, &trail{start: s, distance: s.distance}
	}
	if l != nil {
		return l.url, l.trail
	}
	return "", nil
}

// learn remembers links that were found by t. One that is known already becomes the
// newest. It keeps its spelling, so that no later page can change what the origin gets.
func (m *memory) learn(found []extract.Link, t *trail) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.stillHas(t.start) {
		return // A reload has removed the start URL while the page was being read.
	}
	for _, next := range found {
		if s := m.starts[next.Key]; s != nil && s.distance <= t.distance {
			continue
		}
		l := m.links[next.Key]
		if l == nil {
			l = &link{url: next.URL}
			m.links[next.Key] = l
			m.bytes += allocated(len(l.url))
			m.setTrail(l, t)
		} else {
			l.unlink()
		}
		if t.isShorterThan(l.trail) {
			m.releaseTrail(l.trail)
			m.setTrail(l, t)
		}
		l.insertBefore(&m.ring)
		for len(m.links) > maxKnownLinks || m.bytes > maxKnownBytes {
			m.forget(m.ring.newer.url.Key())
		}
	}
}

// setTrail gives l the trail t. A trail is counted for as long as any link has it, since
// the last link of a page can outlive all the others.
func (m *memory) setTrail(l *link, t *trail) {
	l.trail = t
	if t.users == 0 {
		m.bytes += trailBytes
	}
	t.users++
}

func (m *memory) releaseTrail(t *trail) {
	t.users--
	if t.users == 0 {
		m.bytes -= trailBytes
	}
}

// allocated returns about what the runtime sets aside for a string.
func allocated(length int) int { return length + max(length/8, 8) }

func (m *memory) forget(key weburl.Key) {
	l := m.links[key]
	l.unlink()
	m.bytes -= allocated(len(l.url))
	m.releaseTrail(l.trail)
	delete(m.links, key)
}

func (l *link) unlink() {
	l.older.newer = l.newer
	l.newer.older = l.older
}

func (l *link) insertBefore(newer *link) {
	l.newer = newer
	l.older = newer.older
	l.older.newer = l
	newer.older = l
}

// A recentMap keeps at least its newest size entries, and at most twice as many.
// It is not safe for concurrent use.
type recentMap[K comparable, V any] struct {
	size         int
	newer, older map[K]V
}

func (r *recentMap[K, V]) get(key K) (V, bool) {
	value, found := r.newer[key]
	if !found {
		value, found = r.older[key]
	}
	return value, found
}

func (r *recentMap[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) == r.size {
		r.older = r.newer
		r.newer = map[K]V{}
	}
	r.newer[key] = value
}

func (r *recentMap[K, V]) remove(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}
