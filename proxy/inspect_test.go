package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/resolver"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A way is how a client sends a request that the proxy can read.
type way string

const (
	overHTTP1      way = "HTTP1"
	overHTTP2      way = "HTTP2"
	withoutConnect way = "WithoutCONNECT"
)

// An inspected is a Server in this process that inspects one site.
type inspected struct {
	server *Server
	site   *rig.Site
	client *http.Client
	log    string
}

// eachWay runs test once for each way, with a new site and Server.
func eachWay(
	t *testing.T, origin http.HandlerFunc, filter forward.Filter, test func(*testing.T, *inspected),
) {
	for _, w := range []way{overHTTP1, overHTTP2, withoutConnect} {
		t.Run(string(w), func(t *testing.T) { test(t, newInspected(t, w, origin, filter)) })
	}
}

func newInspected(t *testing.T, w way, origin http.HandlerFunc, filter forward.Filter) *inspected {
	t.Helper()
	s := &inspected{site: rig.NewSite(t, origin), log: rig.WriteFile(t, "audit.jsonl", "")}
	text := strings.Replace(s.site.Policy(), "}", ", methods: [GET, HEAD, POST]}", 1)
	rules, err := policy.Load(policy.Config{File: rig.WriteFile(t, "policy.yml", text)})
	assert.Must(t, err)
	dns := []netip.AddrPort{netip.MustParseAddrPort(s.site.DNS.Addr)}
	names, err := resolver.New(resolver.Config{Servers: dns})
	assert.Must(t, err)
	authority, err := ca.Ephemeral([]string{rig.Host})
	assert.Must(t, err)
	log, err := audit.OpenFile(s.log)
	assert.Must(t, err)

	s.server, err = New(Config{Policy: rules, Resolver: names, Audit: log, CA: authority})
	assert.Must(t, err)
	s.server.dialer.Roots = s.site.CA.ClientConfig("").RootCAs
	if filter != nil {
		s.server.filters = []forward.Filter{filter}
	}
	front := rig.Listen(t, "127.0.0.1:0")
	go func() { _ = s.server.Serve(front) }()
	s.client = newClient(w, front.Addr().String(), authority.Leaf)
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		assert.Must(t, s.server.Shutdown(t.Context()))
		log.Close()
	})
	return s
}

func newClient(w way, proxyAddr string, authority *x509.Certificate) *http.Client {
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	transport := &http.Transport{
		TLSClientConfig:    &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:  w == overHTTP2,
		DisableCompression: true,
	}
	if w == withoutConnect {
		return &http.Client{Transport: absoluteForm{transport, proxyAddr}, Timeout: rig.Patience}
	}
	transport.Proxy = http.ProxyURL(&url.URL{Host: proxyAddr})
	return &http.Client{Transport: transport, Timeout: rig.Patience}
}

// absoluteForm asks the proxy itself to fetch an https URL.
type absoluteForm struct {
	*http.Transport
	proxyAddr string
}

func (a absoluteForm) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL = &url.URL{Scheme: "http", Host: a.proxyAddr, Opaque: r.URL.String()}
	return a.Transport.RoundTrip(r)
}

func (s *inspected) request(t *testing.T, method, path, body string) *http.Request {
	t.Helper()
	r, err := http.NewRequest(method, s.site.URL(path), strings.NewReader(body))
	assert.Must(t, err)
	return r
}

func (s *inspected) do(t *testing.T, r *http.Request) (*http.Response, string) {
	t.Helper()
	resp, err := s.client.Do(r)
	assert.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.Must(t, err)
	return resp, string(body)
}

// decisions lists the log's decisions on requests.
func (s *inspected) decisions(t *testing.T) string {
	t.Helper()
	var found []string
	for _, r := range rig.ParseRecords(t, rig.ReadFile(t, s.log)) {
		if r.Event == "request" {
			found = append(found, r.Summary())
		}
	}
	return strings.Join(found, ", ")
}

func TestInspectionInProcess(t *testing.T) {
	eachWay(t, nil, nil, func(t *testing.T, s *inspected) {
		_, page := s.do(t, s.request(t, "GET", "/", ""))
		assert.Equal(t, "page", page, rig.Greeting)
		refusal, _ := s.do(t, s.request(t, "DELETE", "/", ""))
		assert.Equal(t, "status", refusal.StatusCode, http.StatusForbidden)
		assert.Equal(t, "decisions", s.decisions(t), "request allow, request deny method_not_allowed")
		assert.Equal(t, "requests at the origin", len(s.site.Origin.Requests()), 1)
	})
}
