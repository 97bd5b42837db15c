package inspect

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The options of an entry.
const (
	readOnly  = "methods: [GET, HEAD]"
	inspected = "inspect: true"
	opaque    = ""
)

// tokens are the passwords of the two roles that the tests use.
var tokens = map[string]string{"scout": "scout-3f9a1c77d2e0", "factory": "factory:81b4@6e5/0c9d"}

func tokenEnv() []string {
	return []string{"SCOUT_TOKEN=" + tokens["scout"], "FACTORY_TOKEN=" + tokens["factory"] + "\n"}
}

// entry returns an allow entry for the site, with more options.
func entry(s *rig.Site, options string) string {
	return fmt.Sprintf("{host: %s, ports: [%d], addresses: [127.0.0.0/8], %s}", rig.Host, s.Port, options)
}

// allow returns a policy with one entry for each set of options, from line 3.
func allow(s *rig.Site, options ...string) string {
	policy := "version: 1\nallow:\n"
	for _, o := range options {
		policy += "  - " + entry(s, o) + "\n"
	}
	return policy
}

// roles returns the end of a policy, with more keys for each role.
func roles(scout, factory string) string {
	return "roles:\n  scout: {token_env: SCOUT_TOKEN, " + scout + "}\n  factory: {token_env: FACTORY_TOKEN, " + factory + "}\n"
}

func basic(role, token string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(role+":"+token))
}

func newCADir(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "ca")
	assert.Equal(t, "exit status of ca init", rig.Fetchgate(t, "ca", "init", "--ca-dir", dir).Code, 0)
	return dir
}

// A scene is a site behind a proxy that has a CA and the tokens.
type scene struct {
	*rig.Proxy
	site   *rig.Site
	caFile string
	role   string // as whom its clients log in, if anyone
}

func serve(t testing.TB, s *rig.Site, policy string, args ...string) scene {
	t.Helper()
	dir := newCADir(t)
	o := s.Options(append(args, "--ca-dir", dir)...)
	o.Policy, o.Env = policy, tokenEnv()
	return scene{Proxy: rig.Serve(t, o), site: s, caFile: filepath.Join(dir, "ca.pem")}
}

func (s scene) as(role string) scene {
	s.role = role
	return s
}

// trust returns the settings of a client that trusts only the proxy's CA.
func (s scene) trust(t testing.TB, proto protocol) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	assert.Equal(t, "ca.pem has a certificate", roots.AppendCertsFromPEM([]byte(rig.ReadFile(t, s.caFile))), true)
	return &tls.Config{RootCAs: roots, ServerName: rig.Host, NextProtos: []string{string(proto)}}
}

// login returns the header line that logs in, if the scene has a role.
func (s scene) login() string {
	if s.role == "" {
		return ""
	}
	return "Proxy-Authorization: " + basic(s.role, tokens[s.role]) + "\r\n"
}

func (s scene) connect() string {
	return strings.TrimSuffix(rig.Connect(s.site.Authority()), "\r\n") + s.login() + "\r\n"
}

// plainGet returns a request that asks the proxy itself to fetch a path.
func (s scene) plainGet(path string) string {
	return "GET " + s.site.URL(path) + " HTTP/1.1\r\nHost: " + s.site.Authority() + "\r\n" + s.login() + "\r\n"
}

func (s scene) tunnel(t *testing.T) *rig.Conn {
	t.Helper()
	c := s.Dial(t)
	c.Send(t, s.connect())
	c.WantEstablished(t)
	return c
}

func (s scene) proxyURL() *url.URL {
	u := &url.URL{Scheme: "http", Host: s.Addr}
	if s.role != "" {
		u.User = url.UserPassword(s.role, tokens[s.role])
	}
	return u
}

// client returns a Go client, for bodies that need flow control.
func (s scene) client(t testing.TB, proto protocol) *http.Client {
	t.Helper()
	transport := &http.Transport{
		Proxy: http.ProxyURL(s.proxyURL()), TLSClientConfig: s.trust(t, proto),
		ForceAttemptHTTP2: proto == h2, DisableCompression: true,
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: rig.Patience}
}

// reload replaces the policy, and waits for the message that says how it went.
func (s scene) reload(t *testing.T, policy, message string) {
	t.Helper()
	before := strings.Count(s.Stderr(), message)
	assert.Must(t, os.WriteFile(s.PolicyFile+".new", []byte(policy), 0o600))
	assert.Must(t, os.Rename(s.PolicyFile+".new", s.PolicyFile))
	s.Signal(t, syscall.SIGHUP)
	s.AwaitStderr(t, message, before+1)
}

// seen lists the requests that reached the origin, like "GET /a, HEAD /b".
func seen(s *rig.Site) string {
	var lines []string
	for _, r := range s.Origin.Requests() {
		lines = append(lines, r.Method+" "+r.RequestURI)
	}
	return strings.Join(lines, ", ")
}

// siteSpeaking returns a site whose origin picks proto whenever it is offered.
func siteSpeaking(t *testing.T, proto protocol, handler http.HandlerFunc) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.CA.ServerConfig(t, rig.Host)
	config.NextProtos = []string{string(proto)}
	s.Origin = rig.NewOrigin(t, config, handler)
	s.Port = s.Origin.Port
	return s
}
