package proxy

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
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

// A reuseServer is a Server that inspects a tellingOrigin under two names and two ports.
type reuseServer struct {
	testServer
	origin    *tellingOrigin
	web       *http.Server
	otherPort int
}

func newReuseServer(t *testing.T, cfg Config, morePolicy string) *reuseServer {
	t.Helper()
	t.Setenv("SCOUT_TOKEN", roleToken+"scout")
	t.Setenv("FACTORY_TOKEN", roleToken+"factory")
	site := rig.SiteAt(t, 0, rig.Host, otherHost)
	s := &reuseServer{}
	s.origin = &tellingOrigin{open: map[string]net.Conn{}, served: map[string]int{}}
	s.web = &http.Server{
		Handler:   s.origin,
		ConnState: s.origin.track,
		TLSConfig: site.ServerConfig(t),
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	t.Cleanup(func() { s.web.Close() })
	site.Port = s.listen(t, "127.0.0.1:0")
	s.otherPort = s.listen(t, "127.0.0.1:0")

	cfg.Policy = s.policy(t, site, "127.0.0.0/8", morePolicy)
	s.testServer = startServer(t, site, rig.Listen(t, "127.0.0.1:0"), cfg)
	return s
}

// listen serves the origin on one more address, and returns the port.
func (s *reuseServer) listen(t *testing.T, addr string) int {
	t.Helper()
	ln := rig.Listen(t, addr)
	go func() { _ = s.web.ServeTLS(ln, "", "") }()
	return ln.Addr().(*net.TCPAddr).Port
}

func (s *reuseServer) policy(t *testing.T, site *rig.Site, addresses, more string) *policy.Policy {
	t.Helper()
	text := "version: 1\nallow:\n"
	for _, host := range site.Hosts {
		text += fmt.Sprintf("  - {host: %s, ports: [%d, %d], addresses: [%s], methods: ['*']}\n",
			host, site.Port, s.otherPort, addresses)
	}
	return rig.LoadPolicy(t, text+more)
}

func (s *reuseServer) clientAs(t *testing.T, role string) *http.Client {
	return s.WithLogin(role, roleToken+role).InspectedClient(t, rig.HTTP1)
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
func (s *reuseServer) leave(t *testing.T, clients ...*http.Client) {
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
func (s *reuseServer) visit(t *testing.T, client *http.Client, method, url string) string {
	t.Helper()
	conn := ask(t, client, method, url)
	s.leave(t, client)
	return conn
}

// get visits a path of the site in a new HTTP/1.1 tunnel.
func (s *reuseServer) get(t *testing.T, path string) string {
	t.Helper()
	return s.visit(t, s.InspectedClient(t, rig.HTTP1), "GET", s.Site.URL(path))
}

func wantReused(t *testing.T, first, second string, want bool) {
	t.Helper()
	assert.Equal(t, "the connection was reused", first == second, want)
}
