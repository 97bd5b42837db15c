package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestReuseByALaterClient(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	first := s.get(t, "/")
	for _, w := range []rig.Protocol{rig.HTTP1, rig.WithoutConnect, rig.WithoutConnect, rig.HTTP1} {
		wantReused(t, first, s.visit(t, s.InspectedClient(t, w), "GET", s.Site.URL("/")), true)
	}
}

func TestReuseWithCurl(t *testing.T) {
	path := rig.Need(t, "curl")
	s := newReuseServer(t, Config{}, "")
	curl := func(args ...string) string {
		args = append(args, "-fsS", "--proxy", s.Addr, "--cacert", s.CAFile, s.Site.URL("/"))
		got := rig.Run(t, rig.Cmd{Path: path, Args: args})
		assert.Equal(t, "curl's errors", got.Stderr, "")
		s.leave(t)
		return got.Stdout
	}
	first := curl("--http1.1")
	for range 10 {
		wantReused(t, first, curl("--http1.1"), true)
	}
	wantReused(t, first, curl("--http1.1", "--data", "x"), false)
	wantReused(t, curl("--http1.1"), curl("--http2"), false)
}

func TestReuseKeepsToTheRole(t *testing.T) {
	s := newReuseServer(t, Config{}, twoRoles)
	first := s.visit(t, s.clientAs(t, "scout"), "GET", s.Site.URL("/"))
	wantReused(t, first, s.visit(t, s.clientAs(t, "factory"), "GET", s.Site.URL("/")), false)
	wantReused(t, first, s.visit(t, s.clientAs(t, "scout"), "GET", s.Site.URL("/")), true)
}

func TestReuseKeepsToTheNamePortAndAddress(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	s.listen(t, s.Site.At("127.0.0.2"))
	first := s.get(t, "/")
	for _, w := range []rig.Protocol{rig.HTTP1, rig.WithoutConnect} {
		for _, other := range []string{s.Site.At(otherHost), fmt.Sprint(rig.Host, ":", s.otherPort)} {
			wantReused(t, first, s.visit(t, s.InspectedClient(t, w), "GET", "https://"+other+"/"), false)
		}
	}
	s.Site.DNS.Set(rig.Host, "127.0.0.2")
	wantReused(t, first, s.get(t, "/"), false)
	s.Site.DNS.Set(rig.Host, "127.0.0.1")
	wantReused(t, first, s.get(t, "/"), true)
}

func TestReuseEndsWhenAReloadDeniesTheAddress(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	s.listen(t, s.Site.At("127.0.0.2"))
	first := s.get(t, "/")
	assert.Must(t, s.server.SetPolicy(s.policy(t, s.Site, "127.0.0.2/32", "")))
	resp, err := s.InspectedClient(t, rig.HTTP1).Get(s.Site.URL("/"))
	if err == nil {
		resp.Body.Close()
		t.Fatal("a tunnel to the denied address was opened")
	}
	assert.Contains(t, "error", err.Error(), "Blocked by fetchgate")
	s.Site.DNS.Set(rig.Host, "127.0.0.2")
	wantReused(t, first, s.get(t, "/"), false)
}

// startParent starts a proxy that joins every CONNECT to the site.
func startParent(t *testing.T, site func() string) *url.URL {
	t.Helper()
	parent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		origin, err := net.Dial("tcp", site())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer origin.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, established)
		go func() { _, _ = io.Copy(client, origin) }()
		_, _ = io.Copy(origin, client)
	}))
	t.Cleanup(parent.Close)
	return &url.URL{Scheme: "http", Host: parent.Listener.Addr().String()}
}

func TestReuseKeepsToTheRoute(t *testing.T) {
	var site atomic.Pointer[rig.Site]
	parent := startParent(t, func() string { return site.Load().At("127.0.0.1") })
	s := newReuseServer(t, Config{Upstream: parent}, "")
	site.Store(s.Site)
	text := fmt.Sprintf("version: 1\nallow:\n"+
		"  - {host: %s, ports: [%d, %d], addresses: [127.0.0.1/32], methods: ['*']}\n",
		rig.Host, s.Site.Port, s.otherPort)
	last := ""
	routes := []policy.Config{{UpstreamBypass: []string{rig.Host}}, {}, {UpstreamNames: true}}
	for _, route := range routes {
		route.File = rig.WriteFile(t, "policy.yml", text)
		p, err := policy.Load(route)
		assert.Must(t, err)
		assert.Must(t, s.server.SetPolicy(p))
		conn := s.get(t, "/")
		wantReused(t, last, conn, false)
		wantReused(t, conn, s.get(t, "/"), true)
		last = conn
	}
	// By name, there is no address to tell two ports apart.
	otherPort := fmt.Sprintf("https://%s:%d/", rig.Host, s.otherPort)
	wantReused(t, last, s.visit(t, s.InspectedClient(t, rig.HTTP1), "GET", otherPort), false)
}

func TestReuseEndsWithALoginOfTheConnection(t *testing.T) {
	for name, tt := range map[string]struct {
		path, login string
		reused      bool
	}{
		"NTLM":                {"/", "NTLM TlRMTVNTUAAB", false},
		"Negotiate":           {"/", "negotiate YIIB", false},
		"NTLM asked for":      {"/challenge?NTLM", "", false},
		"Negotiate asked for": {"/challenge?Basic,Negotiate", "", false},
		"Basic":               {"/challenge?Basic", "Basic eDp5", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newReuseServer(t, Config{}, "")
			client := s.InspectedClient(t, rig.HTTP1)
			first := ask(t, client, "GET", s.Site.URL(tt.path), "Authorization: "+tt.login)
			wantReused(t, first, s.visit(t, client, "GET", s.Site.URL("/")), true)
			wantReused(t, first, s.get(t, "/"), tt.reused)
		})
	}
}

func TestReuseIsNotForAPostNorAfterOne(t *testing.T) {
	for _, w := range []rig.Protocol{rig.HTTP1, rig.WithoutConnect} {
		s := newReuseServer(t, Config{}, "")
		first := s.get(t, "/")
		client := s.InspectedClient(t, w)
		posted := ask(t, client, "POST", s.Site.URL("/"))
		wantReused(t, first, posted, false)
		s.visit(t, client, "GET", s.Site.URL("/"))
		wantReused(t, posted, s.get(t, "/"), false)
	}
}

func TestReuseIsNotForAnHTTP2Client(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	first := s.get(t, "/")
	second := s.visit(t, s.InspectedClient(t, rig.HTTP2), "GET", s.Site.URL("/"))
	wantReused(t, first, second, false)
	wantReused(t, second, s.get(t, "/"), false)
}

func TestReuseEndsWithACut(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	last := ""
	for range 30 {
		conn := ask(t, s.InspectedClient(t, rig.HTTP1), "GET", s.Site.URL("/"))
		wantReused(t, last, conn, false)
		last = conn
		rig.Eventually(t, "the request to end", func() bool { return s.server.flows.Len() == 1 })
		s.server.flows.CutAll(policy.Revoked)
		s.leave(t)
	}
}

func TestReuseSurvivesAnOriginThatCloses(t *testing.T) {
	for _, w := range []rig.Protocol{rig.HTTP1, rig.WithoutConnect} {
		s := newReuseServer(t, Config{}, "")
		last := s.get(t, "/")
		s.origin.closeAll()
		// The origin closes while the connection waits, and then just as a request comes.
		for _, path := range []string{"/", "/hang-up", "/time-out"} {
			conn := s.visit(t, s.InspectedClient(t, w), "GET", s.Site.URL(path))
			wantReused(t, last, conn, false)
			last = conn
		}
	}
}

func TestReuseHoldsNoSlot(t *testing.T) {
	s := newReuseServer(t, Config{MaxConnections: 1}, "")
	first := s.get(t, "/")
	s.visit(t, s.InspectedClient(t, rig.HTTP1), "GET", "https://"+s.Site.At(otherHost)+"/")
	client := s.InspectedClient(t, rig.HTTP1)
	wantReused(t, first, ask(t, client, "GET", s.Site.URL("/")), true)
	assert.Equal(t, "slots", s.server.quotas.SlotsInUse(), 1)
	// The connection that replaces it must fit in the same slot.
	wantReused(t, first, s.visit(t, client, "GET", s.Site.URL("/hang-up")), false)
}

func TestReuseIsBoundedAndEndsWithShutdown(t *testing.T) {
	s := newReuseServer(t, Config{}, "")
	const mostIdleConnections = 64
	kept := min(s.server.descriptors.Sockets()/20, mostIdleConnections)
	for range 2 {
		var clients []*http.Client
		var wg sync.WaitGroup
		s.origin.together.Add(kept + 8)
		for range kept + 8 {
			client := s.InspectedClient(t, rig.HTTP1)
			clients = append(clients, client)
			wg.Go(func() { ask(t, client, "GET", s.Site.URL("/together")) })
		}
		wg.Wait()
		s.leave(t, clients...)
		s.origin.awaitOpen(t, kept)
	}
	assert.Must(t, s.server.Shutdown(t.Context()))
	shutDown := time.Now()
	s.origin.awaitOpen(t, 0)
	// They would expire by themselves after 15 seconds.
	assert.Equal(t, "they were left to expire", time.Since(shutDown) > 10*time.Second, false)
}
