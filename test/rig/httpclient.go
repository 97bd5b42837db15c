package rig

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// A Protocol is how a client sends a request that the proxy can read.
type Protocol string

// The versions of HTTP have the names that ALPN gives them.
const (
	HTTP1 Protocol = "http/1.1"
	HTTP2 Protocol = "h2"

	// WithoutConnect asks the proxy itself to fetch an https URL.
	WithoutConnect Protocol = "without CONNECT"
)

// Protocols lists every [Protocol].
var Protocols = []Protocol{HTTP1, HTTP2, WithoutConnect}

// Name returns a name for a subtest.
func (p Protocol) Name() string { return strings.ReplaceAll(string(p), "/", "") }

// Roots returns the certificates in the files.
func Roots(t testing.TB, files ...string) *x509.CertPool {
	t.Helper()
	roots := x509.NewCertPool()
	for _, file := range files {
		if !roots.AppendCertsFromPEM([]byte(ReadFile(t, file))) {
			t.Fatalf("%s has no certificate", file)
		}
	}
	return roots
}

// ClientConfig returns the settings of a client of the site that trusts only the proxy's CA.
func (p *Proxy) ClientConfig(t testing.TB, proto Protocol) *tls.Config {
	t.Helper()
	return &tls.Config{
		RootCAs:    Roots(t, p.CAFile),
		ServerName: p.Site.Hosts[0],
		NextProtos: []string{string(proto)},
	}
}

// Client returns a Go client that trusts ca, and opens a tunnel for each request.
func (p *Proxy) Client(ca *CA) *http.Client {
	return &http.Client{Timeout: Patience, Transport: &http.Transport{
		Proxy:             http.ProxyURL(p.proxyURL()),
		TLSClientConfig:   ca.ClientConfig(""),
		DisableKeepAlives: true,
	}}
}

// InspectedClient returns a Go client that trusts only the proxy's CA.
func (p *Proxy) InspectedClient(t testing.TB, proto Protocol) *http.Client {
	t.Helper()
	transport := p.Transport(t, proto)
	if proto == WithoutConnect {
		return &http.Client{Transport: absoluteForm{transport, p}, Timeout: Patience}
	}
	return &http.Client{Transport: transport, Timeout: Patience}
}

// Transport trusts only the proxy's CA, and leaves bodies encoded.
// For [WithoutConnect], each request must first go through [Proxy.Address].
func (p *Proxy) Transport(t testing.TB, proto Protocol) *http.Transport {
	t.Helper()
	transport := &http.Transport{ForceAttemptHTTP2: proto == HTTP2, DisableCompression: true}
	if proto != WithoutConnect {
		transport.Proxy = http.ProxyURL(p.proxyURL())
		transport.TLSClientConfig = &tls.Config{RootCAs: Roots(t, p.CAFile)}
	}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// Address makes r ask the proxy itself to fetch target, exactly as that is spelt.
func (p *Proxy) Address(r *http.Request, target string) {
	r.URL = &url.URL{Scheme: "http", Host: p.Addr, Opaque: target}
	if p.login != nil {
		r.Header.Set("Proxy-Authorization", p.authorization())
	}
}

type absoluteForm struct {
	*http.Transport
	proxy *Proxy
}

func (a absoluteForm) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	a.proxy.Address(r, r.URL.String())
	return a.Transport.RoundTrip(r)
}

// ClientEnv makes the usual programs use the proxy and trust the roots in a file.
func (p *Proxy) ClientEnv(roots string) []string {
	return append(TrustEnv(roots), "npm_config_cafile="+roots,
		"HTTPS_PROXY="+p.URL(), "https_proxy="+p.URL(), "NODE_USE_ENV_PROXY=1")
}

// TrustEnv makes the usual programs trust the roots in a file.
func TrustEnv(roots string) []string {
	return []string{
		"SSL_CERT_FILE=" + roots,
		"CURL_CA_BUNDLE=" + roots,
		"GIT_SSL_CAINFO=" + roots,
		"NODE_EXTRA_CA_CERTS=" + roots,
	}
}
