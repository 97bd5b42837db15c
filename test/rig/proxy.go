package rig

import (
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// Options say how to start fetchgate serve.
type Options struct {
	Policy string // the text of the policy file; "" passes no --policy
	DNS    string // a loopback name server; "" starts one that knows no name
	CA     *CA    // whom it trusts to vouch for origins
	Args   []string
	Env    []string
	Stdout io.Writer // default: kept for [Proxy.Records]
}

// A Proxy is a running fetchgate serve.
type Proxy struct {
	*Process
	Addr       string
	PolicyFile string

	mu    sync.Mutex
	conns []net.Conn
}

// Serve starts the proxy on a free loopback port and waits until it listens.
func Serve(t testing.TB, o Options) *Proxy {
	t.Helper()
	if o.DNS == "" {
		o.DNS = NewDNS(t).Addr
	}
	c := Cmd{Args: []string{"serve", "--listen", "127.0.0.1:0", "--dns", o.DNS}, Env: o.Env, Stdout: o.Stdout}
	var policyFile string
	if o.Policy != "" {
		policyFile = WriteFile(t, "policy.yml", o.Policy)
		c.Args = append(c.Args, "--policy", policyFile)
	}
	if o.CA != nil {
		c.Env = append([]string{"SSL_CERT_FILE=" + o.CA.File, "SSL_CERT_DIR=" + filepath.Dir(o.CA.File)}, c.Env...)
	}
	c.Args = append(c.Args, o.Args...)
	p := StartProxy(t, c)
	p.PolicyFile = policyFile
	return p
}

// StartProxy is [Serve] for a test that spells out the whole command line.
// c.Path may name a wrapper that execs fetchgate.
func StartProxy(t testing.TB, c Cmd) *Proxy {
	t.Helper()
	if c.Path == "" {
		c.Path = Binary(t, "fetchgate")
	}
	p := &Proxy{Process: Start(t, c)}
	t.Cleanup(p.hangUp)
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

// URL returns the value for HTTPS_PROXY.
func (p *Proxy) URL() string { return "http://" + p.Addr }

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
	p.hangUp()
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

func (p *Proxy) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
}
