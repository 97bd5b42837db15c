package links

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNearMissIsRedirectedByTheProxyAlone(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		site := pages{"/": anchors("/pricing/?utm_source=known-query")}
		a := serve(t, anyHost(1)+"limits: {fetches: 2/h}\n", site.serve).agent(w, "")
		a.wantNotLinked(home + "/pricing")
		a.wantAdmitted(home + "/")
		queries := len(a.site.DNS.Queries())
		for range 3 {
			a.wantRedirected(home+"/pricing", home+"/pricing/?utm_source=known-query")
		}
		assert.Equal(t, "DNS queries", len(a.site.DNS.Queries()), queries)
		a.wantAdmitted(home + "/pricing/?utm_source=known-query")

		redirect := a.stopAndList("request")[2]
		assert.Equal(t, "the record", redirect.Summary()+" "+redirect.Path, "request redirect /pricing")
		assert.Contains(t, "its detail", redirect.Detail, a.expand(home+"/pricing/"))
		assert.Equal(t, "its address", redirect.Pinned, "")
		assert.Equal(t, "its distance", redirect.Distance, nil)
		assert.Lacks(t, "the log", a.Stdout(), "known-query")
		report := rig.Fetchgate(t, "audit", "--id", redirect.ID, "--fail-on", "any",
			rig.WriteFile(t, "audit.jsonl", a.Stdout()))
		assert.Equal(t, "audit's status", report.Code, 0)
		assert.Contains(t, "audit", report.Stdout, "Nobody was contacted")
	})
}

func TestOnlyASpellingOfTheSamePageIsRedirected(t *testing.T) {
	t.Parallel()
	site := pages{"/": anchors("/about", "/docs/index.html", "/Go", "/gO/", "/item?id=7&amp;p=2",
		"/news?page=2", "/story/1", "https://www.b.test:PORT/kites")}
	s := serve(t, anyHost(1)+twoRoles, site.serve)
	a := s.agent(rig.HTTP1, "scout")
	a.wantAdmitted(home + "/")
	for asked, meant := range map[string]string{
		"/about/":               "/about",
		"/About":                "/about",
		"/about?utm_source=llm": "/about",
		"/docs":                 "/docs/index.html",
		"/docs/":                "/docs/index.html",
		"/Go/":                  "/Go",
		"/gO":                   "/gO/",
		"/item?p=2&id=7":        "/item?id=7&p=2",
		"/item?id=7&amp;p=2":    "/item?id=7&p=2",
	} {
		a.wantRedirected(home+asked, home+meant)
	}
	a.wantRedirected(elsewhere+"/kites", "https://www.b.test:PORT/kites")
	for _, other := range []string{"/item?id=8&p=2", "/item", "/news", "/story/2", "/about?leak=1"} {
		a.wantNotLinked(home + other)
	}
	a.wantNotLinked(elsewhere + "/about")
	s.agent(rig.HTTP1, "factory").wantNotLinked(home + "/about/")
}

func TestLinkResolvedAgainstTheWrongAddress(t *testing.T) {
	t.Parallel()
	redirects := map[string]string{
		"/r": "/hop", "/hop": "/dir/landed",
		"/away": elsewhere + "/in/r", "/in/r": "/deep/er/landed",
	}
	site := pages{
		"/dir/landed":     anchors("next", "?page=2"),
		"/deep/er/landed": anchors("story", "/rooted"),
		"/based":          `<base href="/assets/v2/">` + anchors("guide"),
		"/docs/":          anchors("intro"),
	}
	policy := startingAt("/r", "/away", "/based", "/docs/")
	a := serve(t, policy, func(w http.ResponseWriter, r *http.Request) {
		if target := redirects[r.URL.Path]; target != "" {
			http.Redirect(w, r, withPortOf(r, target), http.StatusFound)
		} else if site[r.RequestURI] != "" {
			site.serve(w, r)
		} else {
			fmt.Fprint(w, "https://", r.Host, r.RequestURI)
		}
	}).agent(rig.HTTP1, "")
	// Like WebFetch, this client shows no sign of the redirects that it follows.
	fetch := func(url string) string {
		resp, err := (&http.Client{Transport: a.transport}).Get(a.expand(url))
		assert.Must(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		assert.Must(t, err)
		return string(body)
	}

	a.wantNotLinked(home + "/next")
	for _, path := range []string{"/r", "/away", "/based", "/docs"} {
		fetch(home + path)
	}
	for asked, linked := range map[string]string{
		home + "/next":          home + "/dir/next",
		home + "/r?page=2":      home + "/dir/landed?page=2",
		home + "/story":         elsewhere + "/deep/er/story",
		home + "/rooted":        elsewhere + "/rooted",
		elsewhere + "/in/story": elsewhere + "/deep/er/story",
		home + "/guide":         home + "/assets/v2/guide",
		home + "/intro":         home + "/docs/intro",
	} {
		assert.Equal(t, asked, fetch(asked), a.expand(linked))
	}
	a.wantNotLinked(home+"/landed", home+"/other/next")
}
