package links

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

var chain = pages{
	"/":  anchors("/1"),
	"/1": anchors(elsewhere + "/2"),
	"/2": anchors("/3"),
}

func TestDistances(t *testing.T) {
	urls := []string{home + "/", home + "/1", elsewhere + "/2", elsewhere + "/3"}
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		for reach := range 3 {
			a := serve(t, anyHost(reach), chain.serve).agent(w, "")
			a.wantNotLinked(urls[1:]...)
			a.wantAdmitted(urls[:reach+1]...)
			a.wantNotLinked(urls[reach+1:]...)
			a.wantNotLinked(home+"/?data", home+"/2", elsewhere+"/", home+"/1/data")
		}
	})
}

func TestEachEntryHasItsOwnReach(t *testing.T) {
	policy := anyHost(2) + "  - {host: a.test, HERE, links: 0, paths: [/, /1]}\n" +
		"  - {host: a.test, HERE, links: 1, paths: [/open/**]}\n"
	a := serve(t, policy, pages{"/": anchors("/1", "/open/1", "/closed")}.serve).agent(rig.HTTP1, "")
	a.wantAdmitted(home+"/", home+"/open/1")
	a.wantNotLinked(home + "/1")
	for _, path := range []string{"/closed", "/open/../closed", "/open/%2e%2e/1", `/open/..\1`} {
		assert.Equal(t, path, a.send(request{url: home + path}).Code >= 400, true)
	}
	assert.Equal(t, "requests at the origin", a.countAtOrigin(), 2)
}

func TestTenRedirectsInARow(t *testing.T) {
	statuses := []int{301, 302, 303, 307, 308}
	hop := func(n int) string { return fmt.Sprintf("https://%s:PORT/%d", hosts[n%2], n) }
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		policy := strings.Replace(anyHost(0), home+"/", hop(0), 1)
		a := serve(t, policy, func(w http.ResponseWriter, r *http.Request) {
			n, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Location", withPortOf(r, hop(n+1)))
			w.WriteHeader(statuses[n%len(statuses)])
		}).agent(w, "")
		for n := range 11 {
			a.wantNotLinked(hop(n + 1))
			a.wantAdmitted(hop(n))
		}
		a.wantNotLinked(hop(11))
	})
}

func TestSourceThatRedirectsToAFeedWhoseStoriesAreElsewhere(t *testing.T) {
	const feed = `<rss><channel><item><link>` + elsewhere + `/story?id=7&amp;p=1</link></item>`
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		s := newWeb(t)
		s.startOrigin(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				http.Redirect(w, r, "/feed", http.StatusFound)
				return
			}
			w.Header().Set("Content-Type", "application/rss+xml")
			_, _ = io.WriteString(w, withPortOf(r, feed))
		})
		rows := s.expand("sources:\n  - {id: news, url: \"" + home + "/moved\", trust: rumor}\n")
		s.startProxy("version: 1\nallow:\n  - {host: \"*\", HERE, links: 1}\n  - {sources: " +
			rig.WriteFile(t, "sources.yml", rows) + ", HERE, links: 1}\n")
		a := s.agent(w, "")
		a.wantAdmitted(home+"/moved", home+"/feed", elsewhere+"/story?id=7&p=1")
		a.wantNotLinked(elsewhere + "/story?id=8&p=1")
		events := s.stopAndList("links")
		assert.Equal(t, "links events", len(events), 1)
		assert.Equal(t, "source", events[0].Source, "news")
	})
}

// An error page often repeats the request, and is no page that a site has published.
func TestErrorPagesTeachNothing(t *testing.T) {
	a := serve(t, anyHost(1), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/2")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, anchors("/1"))
	}).agent(rig.HTTP1, "")
	assert.Equal(t, "status", a.send(request{url: home + "/"}).Code, http.StatusNotFound)
	a.wantNotLinked(home+"/1", home+"/2")
}

func TestOnlyPlainReads(t *testing.T) {
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, anyHost(0), chain.serve).agent(w, "")
		for _, r := range []request{
			{method: "POST"},
			{method: "OPTIONS"},
			{body: "data"},
			{header: http.Header{"X-Http-Method-Override": {"PUT"}}},
			{header: http.Header{"X-Original-Url": {"/data"}}},
		} {
			r.url = home + "/"
			a.wantRefused(r, http.StatusForbidden, "method_not_allowed")
		}
		assert.Equal(t, "DNS queries", len(a.site.DNS.Queries()), 0)
		assert.Equal(t, "HEAD", a.send(request{method: "HEAD", url: home + "/"}).Code, 200)
	})
}

func TestUnknownURLCausesNoLookupAndNoDial(t *testing.T) {
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		s := newWeb(t)
		canary := rig.NewCanary(t, "127.0.0.1:0", nil)
		s.site.Port = canary.Port
		s.site.DNS.Set("made-up.b.test", "127.0.0.1")
		s.startProxy(anyHost(1))
		a := s.agent(w, "")
		a.wantNotLinked("https://made-up.b.test:PORT/", home+"/made-up")
		// A reload judges the open tunnels again.
		s.reload(anyHost(0))
		a.wantNotLinked("https://made-up.b.test:PORT/")
		s.Stop(t)
		assert.Equal(t, "DNS queries", fmt.Sprint(s.site.DNS.Queries()), "[]")
		canary.WantNoConnection(t)
	})
}

func TestAddressChecksHoldForALinkedURL(t *testing.T) {
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		canary := rig.NewCanary(t, "127.0.0.1:0", nil)
		internal := fmt.Sprintf("https://b.test:%d/", canary.Port)
		policy := fmt.Sprintf("version: 1\nstart: [%s/]\nallow:\n"+
			"  - {host: a.test, HERE, links: 1}\n"+
			"  - {host: \"*\", ports: [%d], links: 1}\n", home, canary.Port)
		a := serve(t, policy, pages{"/": anchors(internal)}.serve).agent(w, "")
		a.wantAdmitted(home + "/")
		// The second request uses the tunnel of the first.
		for range 2 {
			a.wantRefused(request{url: internal}, http.StatusForbidden, "loopback")
		}
		canary.WantNoConnection(t)
	})
}
