package serve

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/test/rig"
)

const reportPolicy = "version: 1\nmode: report\nallow: [listed.test]\ndeny: [denied.test]\n"

// An unlisted name must have a public address, so this proxy runs in the
// test's process, where every dial can be turned to a loopback origin.
func TestReportModeLetsThrough(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	log := rig.NewLog(t)
	registry := prometheus.NewRegistry()
	server, err := proxy.New(proxy.Config{
		Policy:   rig.LoadPolicy(t, reportPolicy),
		Resolver: rig.PublicResolver{},
		Audit:    log,
		Metrics:  registry,
		Dial:     func(context.Context, netip.AddrPort) (net.Conn, error) { return net.Dial("tcp", s.At("127.0.0.1")) },
	})
	assert.Must(t, err)
	p := rig.ServeInProcess(t, server, rig.Listen(t, "127.0.0.1:0"))
	open := func() *rig.Conn { return p.Tunnel(t, rig.Host+":443").TLS(t, s.CA.ClientConfig(rig.Host)) }

	reported := open()
	rig.WantEcho(t, reported)
	fronted := p.Tunnel(t, rig.Host+":443")
	fronted.Send(t, rig.ClientHello(t, "other.test"))
	assert.Equal(t, "the answer to another name", fronted.Rest(t), "")

	assert.Must(t, server.SetPolicy(rig.LoadPolicy(t, "version: 1\nmode: report\nallow: [origin.test]\n")))
	rig.WantEcho(t, reported)
	allowed := open()
	assert.Must(t, server.SetPolicy(rig.LoadPolicy(t, "version: 1\nmode: enforce\n")))
	reported.Rest(t)
	allowed.Rest(t)
	assert.Must(t, server.Shutdown(t.Context()))

	records := rig.ReadRecords(t, log.Name())
	rig.WantRecords(
		t,
		records,
		"connect allow",
		"connect deny sni_mismatch",
		"connect allow",
		"close revoked",
		"close revoked",
	)
	assert.Equal(t, "would_deny", records[0].WouldDeny, "not_allowlisted")
	assert.Equal(t, "rule", records[0].Rule, "")
	assert.Equal(t, "would_deny once listed", records[2].WouldDeny, "")
	page := httptest.NewRecorder()
	promhttp.HandlerFor(
		registry,
		promhttp.HandlerOpts{},
	).ServeHTTP(
		page,
		httptest.NewRequest(http.MethodGet, "/metrics", nil),
	)
	assert.Contains(
		t,
		"metrics",
		page.Body.String(),
		`fetchgate_would_deny_total{reason="not_allowlisted",role=""} 1`+"\n",
	)
}

func TestReportModeKeepsTheOtherChecks(t *testing.T) {
	t.Parallel()
	s, canary := rig.CanarySite(t, nil)
	p := rig.Serve(t, rig.Options{Policy: reportPolicy, DNS: s.DNS.Addr})
	assert.Contains(t, "stderr", p.Stderr(), "warning", "report mode")
	for authority, reason := range map[string]string{
		"denied.test:443": "denylisted", "origin.test:80": "not_https", canary.Addr: "loopback",
		s.Authority(): "port_not_allowed", s.At("listed.test"): "port_not_allowed",
	} {
		rig.WantRefusal(t, p.Ask(t, rig.Connect(authority)), 403, reason)
	}
	assert.Equal(t, "DNS queries", len(s.DNS.Queries()), 0)
	rig.WantRefusal(t, p.Ask(t, rig.Connect("origin.test:443")), 403, "loopback")
	rig.WantRefusal(t, p.Ask(t, rig.Get("https://origin.test/")), 403, "loopback")
	rig.WantRefusal(t, p.Ask(t, rig.Connect("missing.test:443")), 502, "unresolvable")
	canary.WantNoConnection(t)
}

func TestReportModeFollowsReloads(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, rig.Options{Policy: oldPolicy})
	for _, mode := range []string{"report", "enforce"} {
		p.Reload(t, fmt.Sprintf("%smode: %s\n", oldPolicy, mode), rig.Reloaded)
		assert.Equal(
			t,
			"an unlisted name passes the lists under "+mode,
			listed(t, p, "new.test"),
			mode == "report",
		)
	}
	assert.Contains(t, "stderr", p.Stderr(), "report mode")
}

func TestReportModeIsOnlyForTheProxy(t *testing.T) {
	t.Parallel()
	r := rig.Check(t, reportPolicy, "", "--no-resolve", "unlisted.test")
	assert.Equal(t, "check's exit status", r.Code, 1)
	assert.Contains(t, "check", r.Stdout, "deny not_allowlisted")
	for want, code := range map[string]int{"not_allowlisted": 0, "allow": 1} {
		r = rig.Check(
			t,
			reportPolicy+"tests:\n  - {url: \"https://unlisted.test/\", want: "+want+"}\n",
			"",
		)
		assert.Equal(t, "exit status of a test that wants "+want, r.Code, code)
	}

	s := rig.NewWireSite(t)
	s.Write("report.yml", reportPolicy)
	s.WantUntouched(func() {
		assert.Contains(
			t,
			"build-backlog",
			s.Run(0, "--apply", "--policy", "report.yml").Stdout,
			"new=0",
		)
	})
}
