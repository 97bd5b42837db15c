// Package links tests links, start and limits.fetches through the built binary.
package links

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func eachWay(t *testing.T, test func(*testing.T, rig.Protocol)) {
	for _, w := range rig.Protocols {
		t.Run(w.Name(), func(t *testing.T) { test(t, w) })
	}
}

const (
	notLinked   = "not_linked"
	secretValue = "real-value-5c1d7e9a03b2"
	// In policies, pages and URLs, PORT stands for the origin's port, and HERE for the
	// keys that let an entry reach it.
	here      = "ports: [PORT], addresses: [127.0.0.0/8]"
	home      = "https://a.test:PORT"
	elsewhere = "https://b.test:PORT"
)

var hosts = []string{"a.test", "b.test"}

var tokens = map[string]string{"scout": "scout-3f9a1c77d2e0", "factory": "factory-3f9a1c77d2e0"}

// anyHost returns a policy that starts at home's front page, and ends in its allow list.
func anyHost(links int) string {
	return "version: 1\nstart: [" + home + "/]\nallow:\n" +
		`  - {host: "*", HERE, links: ` + strconv.Itoa(links) + "}\n"
}

// pages maps a request's path and query to HTML. Any other page has no links.
type pages map[string]string

func (p pages) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = io.WriteString(w, withPortOf(r, p[r.RequestURI]))
}

func withPortOf(r *http.Request, text string) string {
	_, port, _ := strings.Cut(r.Host, ":")
	return strings.ReplaceAll(text, "PORT", port)
}

func anchors(links ...string) string {
	var page strings.Builder
	for _, link := range links {
		page.WriteString(`<a href="` + link + `">a story</a>`)
	}
	return page.String()
}

// A web is a site with both hosts, behind a proxy. Its helpers fill in PORT and HERE.
type web struct {
	*rig.Proxy
	t    testing.TB
	site *rig.Site
}

// newWeb has neither an origin nor a proxy yet.
func newWeb(t testing.TB) *web { return &web{t: t, site: rig.SiteAt(t, 0, hosts...)} }

func serve(t testing.TB, policy string, handler http.HandlerFunc) *web {
	s := newWeb(t)
	s.startOrigin(handler)
	s.startProxy(policy)
	return s
}

func (s *web) startOrigin(handler http.HandlerFunc) {
	s.site.StartOrigin(s.t, s.site.ServerConfig(s.t), handler)
}

func (s *web) startProxy(policy string, args ...string) {
	o := s.site.Options(args...)
	o.Policy = s.expand(policy)
	o.CADir = rig.NewCADir(s.t)
	o.Tokens = tokens
	o.Env = []string{"KEY=" + secretValue}
	s.Proxy = rig.Serve(s.t, o)
}

func (s *web) expand(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "HERE", here), "PORT", strconv.Itoa(s.site.Port))
}

func (s *web) reload(policy string) { s.Reload(s.t, s.expand(policy), rig.Reloaded) }

// awaitClose returns the close record of the first request for a path.
func (s *web) awaitClose(path string) rig.Record {
	s.t.Helper()
	var found rig.Record
	rig.Eventually(s.t, "the close of "+path, func() bool {
		for _, found = range s.Records(s.t) {
			if found.Event == "close" && found.Path == path {
				return true
			}
		}
		return false
	})
	return found
}

func (s *web) lastAtOrigin() *http.Request {
	all := s.site.Origin.Requests()
	return all[len(all)-1]
}

// stopAndList stops the proxy, and returns the records of one event.
func (s *web) stopAndList(event string) []rig.Record {
	if !s.Exited() {
		s.Stop(s.t)
	}
	var records []rig.Record
	for _, r := range s.Records(s.t) {
		if r.Event == event {
			records = append(records, r)
		}
	}
	return records
}

// An agent is a client that sends URLs as they are spelt, and follows no redirect.
type agent struct {
	*web
	way       rig.Protocol
	proxy     *rig.Proxy // with its login
	transport *http.Transport
}

func (s *web) agent(w rig.Protocol, role string) agent {
	proxy := s.As(role)
	transport := proxy.Transport(s.t, w)
	transport.ResponseHeaderTimeout = rig.Patience
	return agent{web: s, way: w, proxy: proxy, transport: transport}
}

// A request is a GET unless it says otherwise.
type request struct {
	method, url, body string
	header            http.Header
}

// open returns once the head of the answer has come.
func (a agent) open(r request) *http.Response {
	a.t.Helper()
	target := a.expand(r.url)
	authority, uri, _ := strings.Cut(strings.TrimPrefix(target, "https://"), "/")
	out, err := http.NewRequestWithContext(
		a.t.Context(), cmp.Or(r.method, "GET"), "https://"+authority, strings.NewReader(r.body))
	assert.Must(a.t, err)
	out.URL.Opaque = "/" + uri
	if r.header != nil {
		out.Header = r.header.Clone()
	}
	if a.way == rig.WithoutConnect {
		a.proxy.Address(out, target)
	}
	resp, err := a.transport.RoundTrip(out)
	assert.Must(a.t, err)
	assert.Equal(a.t, "the answer is in HTTP/2", resp.ProtoMajor == 2, a.way == rig.HTTP2)
	return resp
}

func (a agent) send(r request) rig.Reply {
	a.t.Helper()
	resp := a.open(r)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.Must(a.t, err)
	return rig.Reply{Code: resp.StatusCode, Header: resp.Header, Body: string(body)}
}

// wantAdmitted fetches each URL, and requires the origin's own answer.
func (a agent) wantAdmitted(urls ...string) {
	a.t.Helper()
	for _, u := range urls {
		reply := a.send(request{url: u})
		assert.Equal(a.t, "Proxy-Status of "+u, reply.Header.Get("Proxy-Status"), "")
		assert.Equal(a.t, "success of "+u, reply.Code < 400, true)
	}
}

// wantRefused requires an answer from the proxy, and that the origin got no request.
func (a agent) wantRefused(r request, status int, reason string) rig.Reply {
	a.t.Helper()
	before := a.countAtOrigin()
	reply := a.send(r)
	assert.Equal(a.t, "status of "+r.url, reply.Code, status)
	assert.Contains(a.t, r.url, reply.Header.Get("Proxy-Status"), `details="`+reason+`"`)
	assert.Equal(a.t, "requests at the origin after "+r.url, a.countAtOrigin(), before)
	return reply
}

func (s *web) countAtOrigin() int {
	if s.site.Origin == nil {
		return 0
	}
	return len(s.site.Origin.Requests())
}

// wantRedirected requires the proxy's own redirect, and that the origin got no request.
func (a agent) wantRedirected(asked, meant string) {
	a.t.Helper()
	before := a.countAtOrigin()
	reply := a.send(request{url: asked})
	assert.Equal(a.t, "status of "+asked, reply.Code, http.StatusTemporaryRedirect)
	assert.Equal(a.t, "where "+asked+" leads", reply.Header.Get("Location"), a.expand(meant))
	assert.Equal(a.t, "requests at the origin after "+asked, a.countAtOrigin(), before)
}

func (a agent) wantNotLinked(urls ...string) {
	a.t.Helper()
	for _, u := range urls {
		reply := a.wantRefused(request{url: u}, http.StatusForbidden, notLinked)
		assert.Equal(a.t, "X-Proxy-Error", reply.Header.Get("X-Proxy-Error"), "")
	}
}
