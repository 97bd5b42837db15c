package inspect

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// The options of an entry.
const (
	readOnly  = "methods: [GET, HEAD]"
	bare      = ""
	inspected = `inspect: true, methods: ["*"]`
	opaque    = "inspect: false"
	writable  = `methods: ["*"]`
)

// tokens are the passwords of the two roles that the tests use.
var tokens = map[string]string{"scout": "scout-3f9a1c77d2e0", "factory": "factory:81b4@6e5/0c9d"}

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

// withTokens has the tokens of both roles. The factory's ends in a line break, as one from a file does.
func withTokens(s *rig.Site, policy string, args ...string) rig.Options {
	o := s.Options(args...)
	o.Policy = policy
	o.Tokens = tokens
	o.Env = []string{"FACTORY_TOKEN=" + tokens["factory"] + "\n"}
	return o
}

// serve starts a proxy that has a CA and the tokens.
func serve(t testing.TB, s *rig.Site, policy string, args ...string) *rig.Proxy {
	t.Helper()
	o := withTokens(s, policy, args...)
	o.CADir = rig.NewCADir(t)
	return rig.Serve(t, o)
}

// plainGet returns a request that asks the proxy itself to fetch a path.
func plainGet(p *rig.Proxy, path string) string {
	return strings.TrimSuffix(rig.Get(p.Site.URL(path)), "\r\n") + p.LoginLine() + "\r\n"
}

func connect(p *rig.Proxy) string { return p.Connect(p.Site.Authority()) }

func tunnel(t *testing.T, p *rig.Proxy) *rig.Conn {
	t.Helper()
	return p.Tunnel(t, p.Site.Authority())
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
func siteSpeaking(t *testing.T, proto rig.Protocol, handler http.HandlerFunc) *rig.Site {
	t.Helper()
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(proto)}
	s.StartOrigin(t, config, handler)
	return s
}
