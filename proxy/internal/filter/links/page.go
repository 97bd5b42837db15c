package links

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/filter/links/extract"
)

const (
	// maxPageBytes of a page are held and parsed. The rest is passed on unread.
	maxPageBytes = 10 << 20
	// maxLastPageBytes is enough for a page whose links are beyond every entry's reach. Only
	// a refresh counts there, which stands near the top.
	maxLastPageBytes = 64 << 10
	// A page of up to maxSmallPageBytes does not wait behind larger ones to be parsed.
	maxSmallPageBytes = 1 << 20
)

// These bound the memory of the pages that are being parsed, which no budget counts.
// Their slots are held only while the proxy works, so no peer can keep one.
var (
	parsingSmall = make(chan struct{}, 2)
	parsingLarge = make(chan struct{}, 2)
)

// pageBuffers saves allocating a copy of each page. What [extract.Read] finds shares no bytes with it.
var pageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A requestFlow is what a page needs of its request's flow.
type requestFlow interface {
	ID() string
	Role() string
	Policy() *policy.Policy
	NoteLinks(audit.PageLinks)
}

// A page is the answer to a request that links admitted. It is read at the client's pace,
// from the fetch's spool.
type page struct {
	flow     requestFlow
	url      weburl.URL
	trail    *trail
	chain    redirectChain
	memory   *memory
	newSpool func() *budget.Spool

	header http.Header // nil unless the body is to be read for links
	source io.Reader
	body   io.Reader // for the client; nil until the links have been learnt
}

func (p *page) readHead(status int, header http.Header) {
	p.memory.endChainTo(p.url.Key())
	header.Del("Accept-Ranges") // The origin never gets a client's Range.
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		p.learnRedirect(header)
	case http.StatusOK, http.StatusNonAuthoritativeInfo:
		if extract.BodyMayHaveLinks(header) && header.Get("Content-Length") != "0" {
			p.header = header
		} else {
			p.learnLinks(extract.Page{URL: p.url, Header: header})
		}
	}
}

func (p *page) learnRedirect(header http.Header) {
	target, ok := p.url.Resolve(header.Get("Location"))
	if !ok {
		return
	}
	if strings.ContainsFunc(header.Get("Location"), isEscapedDifferently) {
		header.Set("Location", string(target))
	}
	p.memory.setChainTo(target.Key(), p.chain.extend(p.url, target, header))
	p.learnRedirectTarget(target)
}

// isEscapedDifferently is true of the characters that clients each escape in their own way.
func isEscapedDifferently(r rune) bool { return r <= ' ' || r == '\\' || r > '~' }

// learnRedirectTarget remembers a URL that stands in for the page, so that it adds no distance.
func (p *page) learnRedirectTarget(target weburl.URL) {
	if p.trail.redirects == maxRedirects {
		return
	}
	f := p.flow
	t := &trail{
		start:     p.trail.start,
		from:      f.ID(),
		distance:  p.trail.distance,
		redirects: p.trail.redirects + 1,
	}
	if t.start.fromBacklog {
		// A source's own URL can redirect to a stranger's page, as an aggregator's does.
		t.distance = max(t.distance, f.Policy().BacklogDistance(f.Role(), string(target)))
	}
	p.memory.learn([]extract.Link{{URL: target, Key: target.Key()}}, t)
}

// readBody holds a page back until its links are known, if it can have any.
func (p *page) readBody(body io.Reader) io.Reader {
	if p.header == nil {
		return body
	}
	p.source = body
	return p
}

func (p *page) Read(buf []byte) (int, error) {
	if p.body == nil {
		p.body = p.holdAndLearn()
	}
	return p.body.Read(buf)
}

// holdAndLearn reads the top of the page, and returns the whole of it.
func (p *page) holdAndLearn() io.Reader {
	limit := int64(maxPageBytes)
	if p.trail.distance >= p.flow.Policy().MaxReach(p.flow.Role()) {
		limit = maxLastPageBytes
	}
	top := p.newSpool()
	size, err := top.Fill(io.LimitReader(p.source, limit))
	top.End(err)
	hasMore := size == limit

	parsing := parsingLarge
	if size <= maxSmallPageBytes {
		parsing = parsingSmall
	}
	parsing <- struct{}{}
	defer func() { <-parsing }()
	text := pageBuffers.Get().(*bytes.Buffer)
	defer pageBuffers.Put(text)
	text.Reset()
	if top.CopyTo(text) != nil {
		return top // It fails in the same way.
	}
	isCut := hasMore || err != nil
	p.learnLinks(extract.Page{URL: p.url, Header: p.header, Body: text.Bytes(), IsCut: isCut})
	if hasMore {
		return io.MultiReader(top, p.source)
	}
	return top
}

// learnLinks logs and remembers the links that are within reach.
func (p *page) learnLinks(reply extract.Page) {
	found := extract.Read(reply)
	if found.Refresh != "" {
		// It starts no chain, since the client could then choose the cookies by not reading.
		p.learnRedirectTarget(found.Refresh)
	}
	found.Links = p.withinReach(found.Links)
	if len(found.Links) == 0 {
		return
	}

	f := p.flow
	hashes := make([]string, len(found.Links))
	for i, l := range found.Links {
		hashes[i] = l.Key.String()
	}
	from := p.trail.start
	f.NoteLinks(audit.PageLinks{Links: hashes, Start: from.key.String(), Source: from.source})
	m := p.memory
	m.learn(found.Links, &trail{start: from, from: f.ID(), distance: p.trail.distance + 1})
	first := p.chain.first
	m.learnAliases(aliasesOf(found,
		first, p.chain.firstOnHost, p.url, m.lastAskedAs(first), m.lastAskedAs(p.url)))
}

func (p *page) withinReach(found []extract.Link) []extract.Link {
	f := p.flow
	rules := f.Policy()
	reaches := map[string]int{}
	return slices.DeleteFunc(found, func(l extract.Link) bool {
		authority := l.URL.Authority()
		reach, seen := reaches[authority]
		if !seen {
			reach = -1
			if target, err := policy.ParseURL("https://" + authority); err == nil {
				reach = rules.Reach(f.Role(), target)
			}
			reaches[authority] = reach
		}
		return p.trail.distance >= reach
	})
}
