package company

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	password = "parentpassword42"
	login    = "alice:" + password + "@"
)

// hosts has one host for each way in which fetchgate reaches an origin.
var hosts = []string{rig.Host, "inspected.test", "links.test"}

func newSite(t *testing.T) *rig.Site { return rig.NewSite(t, nil, hosts...) }

func policyFor(s *rig.Site) string {
	return "version: 1\nallow:\n" + s.Entry(rig.Host) +
		s.Entry("inspected.test", "methods: [GET]") + s.Entry("links.test", "links: 0") +
		"start: [\"https://" + s.At("links.test") + "/\"]\n"
}

func options(s *rig.Site, env []string, args ...string) rig.Options {
	o := s.Options(args...)
	o.Policy = policyFor(s)
	o.Env = env
	return o
}

func serve(t *testing.T, s *rig.Site, env []string, args ...string) *rig.Proxy {
	t.Helper()
	o := options(s, env, args...)
	o.CADir = rig.NewCADir(t)
	return rig.Serve(t, o)
}

// bothRoots returns a file with the site's CA and the proxy's.
func bothRoots(t *testing.T, p *rig.Proxy) string {
	t.Helper()
	return rig.WriteFile(t, "roots.pem", rig.ReadFile(t, p.Site.CA.File)+rig.ReadFile(t, p.CAFile))
}

// fetchEachWay returns all that a client saw, for each way to the origin.
func fetchEachWay(t *testing.T, p *rig.Proxy) map[string]string {
	t.Helper()
	seen := map[string]string{}
	for _, host := range hosts {
		result := curl(t, "-i", "-x", p.URL(), "--cacert", bothRoots(t, p), "https://"+p.Site.At(host)+"/")
		seen[host] = result.Stdout + result.Stderr
	}
	reply := p.Ask(t, rig.Get(p.Site.URL("/")))
	seen["without CONNECT"] = reply.Status + "\n" + reply.Body
	return seen
}

func wantEachWay(t *testing.T, p *rig.Proxy, want string) {
	t.Helper()
	for way, seen := range fetchEachWay(t, p) {
		assert.Contains(t, way, seen, want)
		assert.Lacks(t, way, seen, password)
	}
}

// stopAndRead stops the proxy and returns its log, in which the password must not be.
func stopAndRead(t *testing.T, p *rig.Proxy) string {
	t.Helper()
	p.Stop(t)
	assert.Lacks(t, "the output", p.Stdout()+p.Stderr(), password, "alice")
	return p.Stdout()
}

func curl(t *testing.T, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Cmd{Path: rig.Need(t, "curl"), Args: append([]string{"-sS", "-m20"}, args...)})
}

// A mockParent keeps the heads that it is sent. Whatever they ask for, it gives its
// answer, or if it has none, a tunnel to the site's origin.
type mockParent struct {
	addr  string
	mu    sync.Mutex
	heads []string
}

func newMockParent(t *testing.T, s *rig.Site, answer string) *mockParent {
	t.Helper()
	ln := rig.Listen(t, "127.0.0.1:0")
	parent := &mockParent{addr: ln.Addr().String()}
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go parent.serve(conn, answer, s.At("127.0.0.1"))
		}
	}()
	return parent
}

func (p *mockParent) serve(conn net.Conn, answer, originAddr string) {
	defer conn.Close()
	r, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	head := r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
	p.mu.Lock()
	p.heads = append(p.heads, strings.TrimSpace(head))
	p.mu.Unlock()
	if answer != "" {
		fmt.Fprint(conn, answer)
		return
	}
	origin, err := net.Dial("tcp", originAddr)
	if err != nil {
		return
	}
	fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n")
	go func() {
		defer origin.Close()
		_, _ = io.Copy(origin, conn) // The client notices a failure.
	}()
	_, _ = io.Copy(conn, origin)
}

// asked returns the different heads so far, sorted, one a line.
func (p *mockParent) asked() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(p.heads))), "\n")
}

func byName(p *rig.Proxy) string { return strings.Replace(p.Addr, "127.0.0.1", "localhost", 1) }
