package proxy

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	otherHost = "other.test"
	roleToken = "a-token-for-the-tests"
	twoRoles  = "roles:\n  scout: {token_env: SCOUT_TOKEN}\n  factory: {token_env: FACTORY_TOKEN}\n"
)

// A tellingOrigin answers each request with the client's address, which names the connection.
type tellingOrigin struct {
	together sync.WaitGroup // of the requests for /together

	mu     sync.Mutex
	open   map[string]net.Conn
	served map[string]int
}

func (o *tellingOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.served[r.RemoteAddr]++
	reused := o.served[r.RemoteAddr] > 1
	o.mu.Unlock()
	switch {
	case r.URL.Path == "/hang-up" && reused:
		panic(http.ErrAbortHandler)
	case r.URL.Path == "/time-out" && reused:
		w.WriteHeader(http.StatusRequestTimeout)
	case r.URL.Path == "/challenge":
		w.Header().Set("WWW-Authenticate", r.URL.RawQuery)
	case r.URL.Path == "/together":
		o.together.Done()
		o.together.Wait()
	}
	_, _ = io.WriteString(w, r.RemoteAddr)
}

func (o *tellingOrigin) track(conn net.Conn, state http.ConnState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if state == http.StateClosed {
		delete(o.open, conn.RemoteAddr().String())
	} else {
		o.open[conn.RemoteAddr().String()] = conn
	}
}

func (o *tellingOrigin) awaitOpen(t *testing.T, want int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("the origin to have %d connections", want), func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return len(o.open) == want
	})
}

func (o *tellingOrigin) closeAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, conn := range o.open {
		conn.Close()
	}
}

// A reuseScene is a Server that inspects a tellingOrigin under two names and two ports.
type reuseScene struct {
	*rig.Site
	server    *Server
	origin    *tellingOrigin
	web       *http.Server
	otherPort int
	front     string
	authority *tls.Certificate
}

func newReuseScene(t *testing.T, cfg Config, morePolicy string) *reuseScene {
	t.Helper()
	t.Setenv("SCOUT_TOKEN", roleToken+"scout")
	t.Setenv("FACTORY_TOKEN", roleToken+"factory")
	s := &reuseScene{Site: rig.SiteAt(t, 0)}
	s.DNS.Set(otherHost, "127.0.0.1")
	s.origin = &tellingOrigin{open: map[string]net.Conn{}, served: map[string]int{}}
	s.web = &http.Server{
		Handler:   s.origin,
		ConnState: s.origin.track,
		TLSConfig: s.CA.ServerConfig(t, rig.Host, otherHost),
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	t.Cleanup(func() { s.web.Close() })
	s.Port = s.listen(t, "127.0.0.1:0")
	s.otherPort = s.listen(t, "127.0.0.1:0")

	var err error
	s.authority, err = ca.Ephemeral([]string{rig.Host, otherHost})
	assert.Must(t, err)
	dns := []netip.AddrPort{netip.MustParseAddrPort(s.DNS.Addr)}
	cfg.Resolver, err = resolver.New(resolver.Config{Servers: dns})
	assert.Must(t, err)
	cfg.CA = s.authority
	cfg.Audit = io.Discard
	cfg.Policy = s.policy(t, "127.0.0.0/8", morePolicy)
	s.server, err = New(cfg)
	assert.Must(t, err)
	s.server.dialer.Roots = s.CA.ClientConfig("").RootCAs
	front := rig.Listen(t, "127.0.0.1:0")
	s.front = front.Addr().String()
	go func() { _ = s.server.Serve(front) }()
	t.Cleanup(func() { assert.Must(t, s.server.Shutdown(t.Context())) })
	return s
}

// listen serves the origin on one more address, and returns the port.
func (s *reuseScene) listen(t *testing.T, addr string) int {
	t.Helper()
	ln := rig.Listen(t, addr)
	go func() { _ = s.web.ServeTLS(ln, "", "") }()
	return ln.Addr().(*net.TCPAddr).Port
}

func (s *reuseScene) policy(t *testing.T, addresses, more string) *policy.Policy {
	t.Helper()
	text := "version: 1\nallow:\n"
	for _, host := range []string{rig.Host, otherHost} {
		text += fmt.Sprintf("  - {host: %s, ports: [%d, %d], addresses: [%s], inspect: true}\n",
			host, s.Port, s.otherPort, addresses)
	}
	p, err := policy.Load(policy.Config{File: rig.WriteFile(t, "policy.yml", text+more)})
	assert.Must(t, err)
	return p
}

func (s *reuseScene) client(w way) *http.Client { return newClient(w, s.front, s.authority.Leaf) }

func loginOf(role string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(role+":"+roleToken+role))
}

func (s *reuseScene) clientAs(role string) *http.Client {
	client := s.client(overHTTP1)
	login := http.Header{"Proxy-Authorization": {loginOf(role)}}
	client.Transport.(*http.Transport).ProxyConnectHeader = login
	return client
}

// ask sends a request, which must succeed, and returns the connection that carried it.
func ask(t *testing.T, client *http.Client, method, url string, headers ...string) string {
	t.Helper()
	r, err := http.NewRequest(method, url, nil)
	assert.Must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	resp, err := client.Do(r)
	assert.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.Must(t, err)
	assert.Equal(t, "status", resp.StatusCode, http.StatusOK)
	return string(body)
}

// leave ends the clients' tunnels, and waits until the proxy has freed their places.
func (s *reuseScene) leave(t *testing.T, clients ...*http.Client) {
	t.Helper()
	rig.Eventually(t, "the tunnels to end", func() bool {
		for _, client := range clients {
			client.CloseIdleConnections()
		}
		gone := s.server.listener.Load().Len() == 0 && s.server.flows.Len() == 0
		return gone && s.server.quotas.SlotsInUse() == 0
	})
}

// visit is ask on a connection to the proxy that then ends.
func (s *reuseScene) visit(t *testing.T, client *http.Client, method, url string) string {
	t.Helper()
	conn := ask(t, client, method, url)
	s.leave(t, client)
	return conn
}

// get visits a path of the site in a new HTTP/1.1 tunnel.
func (s *reuseScene) get(t *testing.T, path string) string {
	t.Helper()
	return s.visit(t, s.client(overHTTP1), "GET", s.URL(path))
}

func wantReused(t *testing.T, first, second string, want bool) {
	t.Helper()
	assert.Equal(t, "the connection was reused", first == second, want)
}
