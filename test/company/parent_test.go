package company

import (
	"encoding/base64"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestParentGetsOnlyConnectToThePinnedAddress(t *testing.T) {
	s := newSite(t)
	parent := newMockParent(t, s, "")
	s.DNS.Set("parent.test", "127.0.0.1")
	named := strings.Replace(parent.addr, "127.0.0.1", "parent.test", 1)
	p := serve(t, s, nil, "--upstream-proxy", "http://alice:p%40ss%3A%2F@"+named)
	wantEachWay(t, p, rig.Greeting)
	basic := base64.StdEncoding.EncodeToString([]byte("alice:p@ss:/"))
	assert.Equal(t, "the heads", parent.asked(), "CONNECT "+s.At("127.0.0.1")+" Basic "+basic)
	for _, r := range s.Origin.Requests() {
		assert.Equal(t, "the login at the origin", r.Header.Get("Proxy-Authorization"), "")
	}
	for line := range strings.Lines(stopAndRead(t, p)) {
		if strings.Contains(line, `"event":"request"`) || strings.Contains(line, `"pinned":"1`) {
			assert.Contains(t, "a record", line, `"via":"http://`+named+`"`)
		}
	}
}

func TestParentDoesNotSeeASecretInAQuery(t *testing.T) {
	const value = "sk-Zq81-Real-7fW2x"
	s := newSite(t)
	parent := newMockParent(t, s, "")
	o := options(s, []string{"KEY=" + value}, "--upstream-proxy", "http://"+parent.addr)
	o.Policy += "secrets: {KEY: {hosts: " + rig.Host + ", query: key}}\n"
	o.CADir = rig.NewCADir(t)
	p := rig.Serve(t, o)
	assert.Equal(t, "the answer", p.Ask(t, rig.Get(s.URL("/?key=fetchgate-placeholder-KEY"))).Body, rig.Greeting)
	assert.Equal(t, "at the origin", s.Origin.Requests()[0].URL.RawQuery, "key="+value)
	assert.Equal(t, "the heads", parent.asked(), "CONNECT "+s.At("127.0.0.1"))
	assert.Lacks(t, "the log", stopAndRead(t, p), value)
}

func TestRefusedAddressIsNeverSent(t *testing.T) {
	s := newSite(t)
	for _, host := range hosts {
		s.DNS.Set(host, "127.0.0.1", "127.0.0.2")
	}
	parent := newMockParent(t, s, "")
	p := serve(t, s, nil, "--upstream-proxy", "http://"+parent.addr)
	wantEachWay(t, p, "403")
	assert.Equal(t, "the heads", parent.asked(), "")
}

func TestParentFailureIsNamed(t *testing.T) {
	for name, c := range map[string]struct{ answer, client, log string }{
		"refusal": {"HTTP/1.1 403 " + password + "\r\n\r\n", "answered 403", "needs --upstream-names"},
		"failure": {"HTTP/1.1 503 Down\r\n\r\n", "answered 503", "answered 503"},
		"no HTTP": {password + "\r\n\r\n", "failed", "not HTTP"},
		"early":   {"HTTP/1.1 200 OK\r\n\r\nmore", "failed", "data before the TLS handshake"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			p := serve(t, s, nil, "--upstream-proxy", "http://"+login+newMockParent(t, s, c.answer).addr)
			wantEachWay(t, p, "the parent proxy "+c.client)
			assert.Equal(t, "records with the cause", strings.Count(stopAndRead(t, p), c.log), 4)
			assert.Equal(t, "requests that went round", len(s.Origin.Requests()), 0)
		})
	}
}

func TestNamesAndBypassFromVariables(t *testing.T) {
	s := newSite(t)
	parent := newMockParent(t, s, "")
	p := serve(t, s, []string{
		"FETCHGATE_UPSTREAM_PROXY=http://" + parent.addr,
		"FETCHGATE_UPSTREAM_NAMES=true",
		"FETCHGATE_UPSTREAM_BYPASS=other.test, " + rig.Host,
	})
	wantEachWay(t, p, rig.Greeting)
	assert.Equal(t, "the heads", parent.asked(),
		"CONNECT "+s.At("inspected.test")+"\nCONNECT "+s.At("links.test"))
	assert.Lacks(t, "the queries", strings.Join(s.DNS.Queries(), " "), "inspected", "links")
	assert.Contains(t, "the messages", p.Stderr(), "warning: with --upstream-names")

	s.DNS.Set(rig.Host, "127.0.0.2")
	rig.WantRefusal(t, p.Ask(t, rig.Connect(s.Authority())), 403, "loopback")
	for line := range strings.Lines(stopAndRead(t, p)) {
		if strings.Contains(line, rig.Host) {
			assert.Lacks(t, "a record of a bypassed host", line, `"via":"http`)
		}
	}
}

func TestNamesRefusePoliciesThatNeedAddresses(t *testing.T) {
	s := newSite(t)
	flags := []string{"--upstream-proxy", "http://" + newMockParent(t, s, "").addr, "--upstream-names"}
	p := serve(t, s, nil, flags...)
	for i, text := range []string{
		"allow: [\"*\"]",
		"roles: {scout: {allow: [\"*\"]}}",
		"allow: [a.test]\ndeny: [127.0.0.0/8]",
		"allow: [a.test]\nmode: report",
	} {
		policy := "version: 1\n" + text + "\n"
		result := rig.Check(t, policy, "", flags...)
		assert.Equal(t, "check's status for "+text, result.Code, 2)
		assert.Contains(t, "check's error", result.Stderr, ".yml:", "leave out --upstream-names")
		rig.ReplaceFile(t, p.PolicyFile, policy)
		p.Signal(t, syscall.SIGHUP)
		p.AwaitStderr(t, "leave out --upstream-names", i+1)
	}
	assert.Lacks(t, "the messages", p.Stderr(), "reloaded;")
	wantEachWay(t, p, rig.Greeting)
	assert.Equal(t, "the queries", len(s.DNS.Queries()), 0)
	assert.Equal(t, "check's status", rig.Check(t, policyFor(s), "", append(flags, s.URL("/"))...).Code, 0)
}

func TestParentFlagsAreChecked(t *testing.T) {
	const policy = "version: 1\nallow: [a.test]\n"
	for _, url := range []string{
		login + "localhost:1", "socks5://" + login + "localhost:1", "http://" + login + "localhost:x",
		"http://" + login + "localhost:1/path", "http://alice:%" + password + "@localhost:1",
	} {
		result := rig.Check(t, policy, "", "--upstream-proxy", url)
		assert.Equal(t, "the status", result.Code, 2)
		assert.Contains(t, "the error", result.Stderr, "--upstream-proxy", "hint:")
		assert.Lacks(t, "the error", result.Stderr, password)
	}
	for _, mistyped := range []string{"-upstream-proxy=", "--upstream-names=", ""} {
		result := rig.Fetchgate(t, "serve", mistyped+"http://"+login+"localhost:1")
		assert.Contains(t, "the error", result.Stderr, "http://***@localhost:1")
		assert.Lacks(t, "the error", result.Stderr, password)
	}
	for _, host := range []string{"proxy", "web_proxy:8080", "proxy.corp.internal.", "[::1]:3128"} {
		result := rig.Check(t, policy, "", "--upstream-proxy", "http://"+host)
		assert.Equal(t, "the status for "+host, result.Code, 0)
	}
	assert.Contains(t, "the error", rig.Check(t, policy, "", "--upstream-names").Stderr, "need a parent")
}
