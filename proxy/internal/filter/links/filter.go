// Package links admits only the URLs that a role has been shown. It learns them from
// the pages that it admits, and sends origins nothing that the client chose.
//
// Start at [Filter.Filter], which looks a request up in its role's memory (memory.go). The
// answer then teaches that memory new links (page.go) or a redirect (redirects.go). For an
// unknown URL, alias.go and near.go find the known one that the client may have meant.
package links

import (
	"cmp"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

const (
	defaultUserAgent = "Mozilla/5.0 (compatible; fetchgate)"
	accept           = "text/html, application/xhtml+xml, application/xml;q=0.9, */*;q=0.8"

	// replyBudgetBytes is the memory in which the replies of all roles wait for their clients.
	replyBudgetBytes = 128 << 20
)

// A Filter holds the memory of each role.
type Filter struct {
	roles   atomic.Pointer[map[string]*memory]
	replies *budget.Budget
}

// NewFilter returns a Filter that knows no URL.
func NewFilter() *Filter {
	f := &Filter{replies: budget.New(replyBudgetBytes)}
	f.roles.Store(&map[string]*memory{})
	return f
}

// SetPolicy gives roles their start URLs under p. A role keeps what it has learnt from
// those that remain. It must not be called concurrently.
func (f *Filter) SetPolicy(p *policy.Policy, roles []string) {
	earlier := *f.roles.Load()
	next := map[string]*memory{}
	for _, role := range roles {
		next[role] = earlier[role]
		if next[role] == nil {
			next[role] = newMemory()
		}
		next[role].setStarts(startsOf(p, role))
	}
	f.roles.Store(&next)
}

func startsOf(p *policy.Policy, role string) map[weburl.Key]*start {
	starts := map[weburl.Key]*start{}
	for _, s := range p.Starts(role) {
		url := weburl.URL(s.URL)
		listed := &start{url: url, key: url.Key(), source: s.Source, fromBacklog: s.FromBacklog}
		if s.FromBacklog {
			listed.distance = p.BacklogDistance(role, s.URL)
		}
		// The operator's own listing of a URL goes before a backlog's.
		if first := starts[listed.key]; first == nil || first.fromBacklog && !s.FromBacklog {
			starts[listed.key] = listed
		}
	}
	return starts
}

// Filter implements [forward.Filter].
func (f *Filter) Filter(r *forward.Outgoing) (forward.Reply, error) {
	if !r.Flow.Admitted().NeedsLink() {
		return forward.Reply{}, nil
	}
	known := (*f.roles.Load())[r.Flow.Role()]
	if known == nil {
		known = newMemory() // A reload has just removed the role.
	}
	found := lookUp(known, r)
	if err := r.Flow.PermitContent(found.content); err != nil {
		if found.isUnknown && policy.RefusalIn(err).Reason == policy.NotLinked {
			r.RedirectTo = string(known.meantBy(found.url))
		}
		if r.RedirectTo != "" {
			return forward.Reply{}, nil
		}
		return forward.Reply{}, err
	}
	admitted := r.Flow.Admitted()
	if !admitted.NeedsLink() {
		// Report mode lets the request pass as it is, and its answer teaches nothing.
		return forward.Reply{}, nil
	}

	r.Fetch = f.replies
	r.Method = admitted.FetchMethod()
	r.URI = found.url.RequestURI()
	r.Header = http.Header{
		"Accept":          {accept},
		"Accept-Encoding": {"gzip"},
		"User-Agent":      {cmp.Or(admitted.UserAgent(), defaultUserAgent)},
	}
	found.chain.addCookies(found.url, r.Header)
	p := &page{
		flow:     r.Flow,
		url:      found.url,
		trail:    found.trail,
		chain:    found.chain,
		memory:   known,
		newSpool: r.NewSpool,
	}
	return forward.Reply{Header: p.readHead, Body: p.readBody, OnlyReads: true}, nil
}

// A lookup is what a role's memory says of a request's URL.
type lookup struct {
	url       weburl.URL // as it is remembered, or else as it was asked for
	isUnknown bool       // It is a well-formed URL, and no page has linked to it.
	trail     *trail
	chain     redirectChain
	content   policy.Content
}

func lookUp(known *memory, r *forward.Outgoing) lookup {
	authority := r.Flow.Target().Authority()
	asked, ok := weburl.Parse("https://" + authority + r.URI)
	// The host that was judged must be the one whose URL is known.
	if !ok || asked.Authority() != authority {
		const fault = "the URL is too long, or no browser would ask for it"
		return lookup{content: policy.Content{Fault: fault}}
	}
	key := asked.Key()
	redirects := known.chainTo(key)
	if redirects.redirects > maxRedirects {
		// The URLs of a loop are all known, so only this stops it from spending every fetch.
		known.endChainTo(key)
		fault := fmt.Sprintf("more than %d redirects in a row led to this URL", maxRedirects)
		return lookup{content: policy.Content{Fault: fault}}
	}
	url, t := known.find(key)
	if t == nil {
		content := policy.Content{Fault: describeMiss(asked, known.nearest(asked))}
		return lookup{url: asked, isUnknown: true, content: content}
	}
	content := policy.Content{Linked: true, Distance: t.distance, LinkedFrom: t.from}
	return lookup{url: url, trail: t, chain: redirects, content: content}
}
