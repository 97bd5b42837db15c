// Package links tests links, start and limits.fetches through the built binary.
package links

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A way is how a client reaches the proxy.
type way string

const (
	http1          way = "HTTP1"
	http2          way = "HTTP2"
	withoutConnect way = "without CONNECT"
)

var ways = []way{http1, http2, withoutConnect}

func eachWay(t *testing.T, test func(*testing.T, way)) {
	for _, w := range ways {
		t.Run(string(w), func(t *testing.T) { test(t, w) })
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

// A scene is one server for all hosts, behind a proxy.
type scene struct {
	*rig.Proxy
	t      testing.TB
	dns    *rig.DNS
	ca     *rig.CA // of the origin
	origin *rig.Origin
	port   int
	roots  *x509.CertPool // of the proxy
	caDir  string
}

func newScene(t testing.TB) *scene {
	s := &scene{t: t, dns: rig.NewDNS(t), ca: rig.NewCA(t)}
	for _, host := range hosts {
		s.dns.Set(host, "127.0.0.1")
	}
	return s
}

func serve(t testing.TB, policy string, handler http.HandlerFunc) *scene {
	s := newScene(t)
	s.startOrigin(handler)
	s.startProxy(policy)
	return s
}

func (s *scene) startOrigin(handler http.HandlerFunc) {
	s.origin = rig.NewOrigin(s.t, s.ca.ServerConfig(s.t, hosts...), handler)
	s.port = s.origin.Port
}

func (s *scene) startProxy(policy string, args ...string) {
	dir := filepath.Join(s.t.TempDir(), "ca")
	assert.Equal(s.t, "ca init", rig.Fetchgate(s.t, "ca", "init", "--ca-dir", dir).Code, 0)
	s.caDir = dir
	s.roots = x509.NewCertPool()
	s.roots.AppendCertsFromPEM([]byte(rig.ReadFile(s.t, filepath.Join(dir, "ca.pem"))))
	s.Proxy = rig.Serve(s.t, rig.Options{
		Policy: s.expand(policy),
		DNS:    s.dns.Addr,
		CA:     s.ca,
		Args:   append(args, "--ca-dir", dir),
		Env: []string{
			"SCOUT=" + tokenOf("scout"), "FACTORY=" + tokenOf("factory"), "KEY=" + secretValue,
		},
	})
}

func tokenOf(role string) string { return role + "-3f9a1c77d2e0" }

func (s *scene) expand(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "HERE", here), "PORT", strconv.Itoa(s.port))
}

func (s *scene) reload(policy string) {
	const message = "reloaded"
	before := strings.Count(s.Stderr(), message)
	assert.Must(s.t, os.WriteFile(s.PolicyFile+".new", []byte(s.expand(policy)), 0o600))
	assert.Must(s.t, os.Rename(s.PolicyFile+".new", s.PolicyFile))
	s.Signal(s.t, syscall.SIGHUP)
	s.AwaitStderr(s.t, message, before+1)
}

// awaitClose returns the close record of the first request for a path.
func (s *scene) awaitClose(path string) record {
	s.t.Helper()
	var found record
	rig.Eventually(s.t, "the close of "+path, func() bool {
		for line := range strings.Lines(s.Stdout()) {
			found = record{}
			// The last line may be half written.
			if json.Unmarshal([]byte(line), &found) == nil && found.Event == "close" && found.Path == path {
				return true
			}
		}
		return false
	})
	return found
}

func (s *scene) lastAtOrigin() *http.Request {
	all := s.origin.Requests()
	return all[len(all)-1]
}

// A record has the fields of a log line that concern links.
type record struct {
	rig.Record
	Detail     string   `json:"detail"`
	Distance   *int     `json:"distance"`
	LinkedFrom string   `json:"linked_from"`
	Links      []string `json:"links"`
}

// stopAndList stops the proxy, and returns the records of one event.
func (s *scene) stopAndList(event string) []record {
	if !s.Exited() {
		s.Stop(s.t)
	}
	var records []record
	for line := range strings.Lines(s.Stdout()) {
		var r record
		assert.Must(s.t, json.Unmarshal([]byte(line), &r))
		if r.Event == event {
			records = append(records, r)
		}
	}
	return records
}

// An agent is a client that sends URLs as they are spelt, and follows no redirect.
type agent struct {
	*scene
	way       way
	login     http.Header
	transport *http.Transport
}

func (s *scene) agent(w way, role string) agent {
	a := agent{scene: s, way: w, login: http.Header{}}
	if role != "" {
		login := base64.StdEncoding.EncodeToString([]byte(role + ":" + tokenOf(role)))
		a.login.Set("Proxy-Authorization", "Basic "+login)
	}
	a.transport = &http.Transport{
		TLSClientConfig:       &tls.Config{RootCAs: s.roots},
		ForceAttemptHTTP2:     w == http2,
		DisableCompression:    true,
		ProxyConnectHeader:    a.login,
		ResponseHeaderTimeout: rig.Patience,
	}
	if w != withoutConnect {
		a.transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: s.Addr})
	}
	s.t.Cleanup(a.transport.CloseIdleConnections)
	return a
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
	if a.way == withoutConnect {
		out.URL = &url.URL{Scheme: "http", Host: a.Addr, Opaque: target}
		out.Header["Proxy-Authorization"] = a.login["Proxy-Authorization"]
	}
	resp, err := a.transport.RoundTrip(out)
	assert.Must(a.t, err)
	assert.Equal(a.t, "the answer is in HTTP/2", resp.ProtoMajor == 2, a.way == http2)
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

func (s *scene) countAtOrigin() int {
	if s.origin == nil {
		return 0
	}
	return len(s.origin.Requests())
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
