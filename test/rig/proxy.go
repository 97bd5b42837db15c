package rig

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// What fetchgate says after a reload.
const (
	Reloaded     = "fetchgate: reloaded"
	ReloadFailed = "fetchgate: error: reload failed"
)

// A Proxy is a running proxy, and a way to be its client.
type Proxy struct {
	*Process // nil unless it is a fetchgate serve

	Site       *Site
	Addr       string
	PolicyFile string
	CAFile     string // the certificate with which it inspects

	tokens map[string]string
	login  *url.Userinfo // nil if its clients do not log in
	dialed *connections  // shared with the copies that log in
}

// connections holds what a test has dialed, so that it can be closed before the proxy stops.
type connections struct {
	mu  sync.Mutex
	all []net.Conn
}

func (c *connections) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all = append(c.all, conn)
}

func (c *connections) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.all {
		conn.Close()
	}
}

// ProxyAt is for a proxy that the test has started in some other way.
func ProxyAt(t testing.TB, addr string) *Proxy {
	p := &Proxy{Addr: addr, dialed: new(connections)}
	t.Cleanup(p.dialed.close)
	return p
}

// Serve starts the proxy on a free loopback port and waits until it listens.
func Serve(t testing.TB, o Options) *Proxy {
	t.Helper()
	o.PolicyFile = o.policyFile(t)
	p := StartProxy(t, o.ServeCmd(t))
	p.Site = o.Site
	p.PolicyFile = o.PolicyFile
	p.tokens = o.Tokens
	if o.CADir != "" {
		p.CAFile = filepath.Join(o.CADir, "ca.pem")
	}
	return p
}

// StartProxy is [Serve] for a test that spells out the whole command line.
// c.Path may name a wrapper that execs fetchgate.
func StartProxy(t testing.TB, c Cmd) *Proxy {
	t.Helper()
	if c.Path == "" {
		c.Path = Binary(t, "fetchgate")
	}
	process := Start(t, c)
	p := ProxyAt(t, "")
	p.Process = process
	listening := regexp.MustCompile(`fetchgate: listening on (\S+:\d+)\D`)
	Eventually(t, "the proxy to listen", func() bool {
		exited := p.Exited()
		if m := listening.FindStringSubmatch(p.Stderr()); m != nil {
			p.Addr = m[1]
		} else if exited {
			t.Fatal("the proxy exited before it listened")
		}
		return p.Addr != ""
	})
	return p
}

// As returns the same proxy, for clients that log in with a role's token in [Options].
// With no role they do not log in.
func (p *Proxy) As(role string) *Proxy {
	other := p.WithLogin(role, p.tokens[role])
	if role == "" {
		other.login = nil
	}
	return other
}

// WithLogin returns the same proxy, for clients that send this login.
func (p *Proxy) WithLogin(role, token string) *Proxy {
	other := *p
	other.login = url.UserPassword(role, token)
	return &other
}

// URL returns the value for HTTPS_PROXY.
func (p *Proxy) URL() string { return p.proxyURL().String() }

func (p *Proxy) proxyURL() *url.URL { return &url.URL{Scheme: "http", Host: p.Addr, User: p.login} }

// Reload replaces the policy, sends SIGHUP, and waits for a message such as [Reloaded].
func (p *Proxy) Reload(t testing.TB, policy, message string) {
	t.Helper()
	before := strings.Count(p.Stderr(), message)
	ReplaceFile(t, p.PolicyFile, policy)
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, message, before+1)
}

// WithAdmin is the flag that opens the admin endpoints on a free port.
const WithAdmin = "--admin-listen=127.0.0.1:0"

var adminMessage = regexp.MustCompile(`admin endpoints at (\S+)`)

// AdminAddr returns the address of the admin endpoints.
func (p *Proxy) AdminAddr(t testing.TB) string {
	t.Helper()
	m := adminMessage.FindStringSubmatch(p.Stderr())
	if m == nil {
		t.Fatal("the proxy has no admin address")
	}
	return m[1]
}

// Admin fetches an admin endpoint.
func (p *Proxy) Admin(t testing.TB, path string) (status int, body string) {
	t.Helper()
	client := http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		Timeout:   Patience,
	}
	resp, err := client.Get("http://" + p.AdminAddr(t) + path)
	assert.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	assert.Must(t, err)
	return resp.StatusCode, string(text)
}

// Records returns the records on standard output so far.
func (p *Proxy) Records(t testing.TB) []Record {
	t.Helper()
	return ParseRecords(t, p.Stdout())
}

// Await waits for a record with the given [Record.Summary], and returns the first.
func (p *Proxy) Await(t testing.TB, summary string) Record {
	t.Helper()
	var records []Record
	i := -1
	Eventually(t, "the record "+summary, func() bool {
		records = p.Records(t)
		i = slices.IndexFunc(records, func(r Record) bool { return r.Summary() == summary })
		return i >= 0
	})
	return records[i]
}

// Stop closes the test's connections, shuts the proxy down, and returns its
// whole log, so that a test can count records.
func (p *Proxy) Stop(t testing.TB) []Record {
	t.Helper()
	p.dialed.close()
	p.Signal(t, syscall.SIGTERM)
	if code := p.Wait(t).Code; code != 0 {
		t.Errorf("the proxy exited with %d, want 0", code)
	}
	return p.Records(t)
}

// WantLog stops the proxy and checks its whole log with [WantRecords].
func (p *Proxy) WantLog(t testing.TB, want ...string) []Record {
	t.Helper()
	records := p.Stop(t)
	WantRecords(t, records, want...)
	return records
}
