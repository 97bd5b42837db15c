package serve

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// metric returns the value of fetchgate_<series>, or -1 if there is none.
func metric(t *testing.T, p *rig.Proxy, series string) int {
	t.Helper()
	_, page := p.Admin(t, "/metrics")
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(line, "fetchgate_"+series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			assert.Must(t, err)
			return int(value)
		}
	}
	return -1
}

func awaitMetric(t *testing.T, p *rig.Proxy, series string, want int) {
	t.Helper()
	rig.Eventually(
		t,
		series+" to be "+strconv.Itoa(want),
		func() bool { return metric(t, p, series) == want },
	)
}

// awaitUnready also requires the proxy to be alive, and health to give the cause.
func awaitUnready(t *testing.T, p *rig.Proxy, cause string) {
	t.Helper()
	rig.Eventually(t, "/readyz to fail", func() bool {
		status, _ := p.Admin(t, "/readyz")
		return status == 503
	})
	status, _ := p.Admin(t, "/healthz")
	assert.Equal(t, "/healthz", status, 200)
	r := rig.Fetchgate(t, "health", "--admin-listen", p.AdminAddr(t))
	assert.Equal(t, "health's exit status", r.Code, 1)
	assert.Contains(t, "health's message", r.Stderr, cause)
}

func awaitReady(t *testing.T, p *rig.Proxy) {
	t.Helper()
	rig.Eventually(t, "/readyz to pass", func() bool {
		status, _ := p.Admin(t, "/readyz")
		return status == 200
	})
}

func TestAdminEndpoints(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	assert.Lacks(t, "stderr without the flag", s.Serve(t).Stderr(), "admin")
	p := s.Serve(t, rig.WithAdmin)
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 200, "/": 404, "/debug/pprof/": 404} {
		status, _ := p.Admin(t, path)
		assert.Equal(t, path, status, want)
	}
	rig.WantRefusal(t, p.Ask(t, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"), 400, "invalid_target")
	rig.WantRefusal(t, p.Ask(t, rig.Connect(p.AdminAddr(t))), 403, "loopback")
	for addr, code := range map[string]int{p.AdminAddr(t): 1, "9090": 2} {
		r := rig.Run(t, s.Options("--admin-listen", addr).ServeCmd(t))
		assert.Equal(t, "exit status for "+addr, r.Code, code)
	}
	p.WantLog(t, "request deny invalid_target", "connect deny loopback")
}

func TestMetricsCountTraffic(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	s.DNS.SetAnswer(rig.Host, rig.Answer{Addrs: []string{"127.0.0.1", "::1"}, TTL: 300})
	o := s.Options(rig.WithAdmin)
	o.Policy = strings.Replace(o.Policy, "/32]", `/32, "::1"]`, 1)
	p := rig.Serve(t, o)
	for range 3 {
		rig.WantEcho(t, rig.OpenTLS(t, p, s))
	}
	p.Ask(t, rig.Connect("unlisted.test:443"))
	p.Ask(t, rig.Get("http://origin.test/"))
	for series, want := range map[string]int{
		`decisions_total{decision="allow",event="connect",reason="",role=""}`:               3,
		`decisions_total{decision="deny",event="connect",reason="not_allowlisted",role=""}`: 1,
		`decisions_total{decision="deny",event="request",reason="not_https",role=""}`:       1,

		"open_tunnels": 3, "dial_duration_seconds_count": 3, "audit_write_failures_total": 0,
		"dns_cache_misses_total": 1, "dns_cache_hits_total": 2, "dns_duration_seconds_count": 1,
		`reloads_total{result="success"}`: 0, `reloads_total{result="failure"}`: 0, "policy_stale": 0,
	} {
		assert.Equal(t, series, metric(t, p, series), want)
	}
	assert.Equal(
		t,
		"open tunnels count their bytes",
		metric(t, p, `bytes_total{direction="up"}`) > 0,
		true,
	)
}

func TestMetricsAgreeWithTheLog(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t, rig.WithAdmin)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
	closed := p.Await(t, "close")
	assert.Equal(t, "open tunnels", metric(t, p, "open_tunnels"), 0)
	for range 2 {
		assert.Equal(t, "bytes up", metric(t, p, `bytes_total{direction="up"}`), closed.BytesUp)
		assert.Equal(
			t,
			"bytes down",
			metric(t, p, `bytes_total{direction="down"}`),
			closed.BytesDown,
		)
	}
}

func TestMetricsHaveNoClientText(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t, rig.WithAdmin, "--allow", "*.wild.test")
	for _, request := range []string{
		rig.Connect("chosen.test:443"), rig.Connect("chosen.wild.test:443"), rig.Connect("chosen"),
		rig.Get(s.URL("/chosen"), "Proxy-Authorization: Basic Y2hvc2VuOng=", "User-Agent: chosen"),
		"CHOSEN " + strings.TrimPrefix(rig.Get(s.URL("/")), "GET "), "chosen\r\n\r\n",
	} {
		p.Ask(t, request)
	}
	c := p.Tunnel(t, s.Authority())
	c.Send(t, rig.ClientHello(t, "chosen.test"))
	c.Rest(t)
	p.Admin(t, "/chosen")

	_, page := p.Admin(t, "/metrics")
	assert.Contains(t, "/metrics", page, "sni_mismatch", "invalid_target", "unresolvable")
	assert.Lacks(t, "/metrics", strings.ToLower(page), "chosen", rig.Host, "127.0.0.1")
	for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(page, -1) {
		assert.Contains(
			t,
			"the known labels",
			" event decision reason role direction result le quantile version ",
			" "+label[1]+" ",
		)
	}
}

func TestHealth(t *testing.T) {
	t.Parallel()
	p := rig.NewSite(t, nil).Serve(t, rig.WithAdmin)
	addr := p.AdminAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	canary := rig.NewCanary(t, "127.0.0.1:0", nil)
	health := func(value string, args ...string) rig.Result {
		env := []string{"FETCHGATE_ADMIN_LISTEN=" + value}
		for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"} {
			env = append(env, name+"=http://"+canary.Addr)
		}
		return rig.Run(
			t,
			rig.Cmd{
				Path: rig.Binary(t, "fetchgate"),
				Args: append([]string{"health"}, args...),
				Env:  env,
			},
		)
	}
	// Go exempts "localhost" from proxy variables, but only in lower case.
	for _, value := range []string{addr, ":" + port, "0.0.0.0:" + port, "[::]:" + port, "LOCALHOST:" + port} {
		assert.Equal(t, value, health(value), rig.Result{Stdout: "ready\n"})
	}
	canary.WantNoConnection(t)
	assert.Equal(t, "the flag wins", health("nonsense", "--admin-listen", addr).Code, 0)
	assert.Equal(t, "exit status at the proxy's own port", health(p.Addr).Code, 1)
	hangsUp := rig.NewCanary(t, "127.0.0.1:0", func(c net.Conn) { c.Close() })
	assert.Equal(t, "exit status with no answer", health(hangsUp.Addr).Code, 1)
}

func TestHealthBadUsage(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"", "9090", "127.0.0.1:99999", "127.0.0.1:90 90"} {
		r := rig.Fetchgate(t, "health", "--admin-listen", value)
		assert.Equal(t, "exit status for "+strconv.Quote(value), r.Code, 2)
		assert.Contains(t, "stderr", r.Stderr, "--admin-listen")
	}
}

func TestUnreadyWhileDraining(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t, rig.WithAdmin, "--drain-timeout", "1h")
	c := rig.OpenTLS(t, p, s)
	p.Signal(t, syscall.SIGTERM)
	awaitUnready(t, p, "shutting down")
	assert.Equal(t, "open tunnels", metric(t, p, "open_tunnels"), 1)
	rig.WantEcho(t, c)
}

func TestUnreadyWhileTheLogFails(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		rig.Unavailable(t, err.Error())
	}
	home := t.TempDir() // A link is trusted there.
	path := filepath.Join(home, "audit.jsonl")
	assert.Must(t, os.Symlink("/dev/full", path))
	p := rig.Serve(t, rig.Options{
		Policy: "version: 1\nallow: [site.test]\n",
		Args:   []string{rig.WithAdmin, "--audit-log", path},
		Env:    []string{"HOME=" + home},
	})
	p.Ask(t, rig.Connect("unlisted.test:443"))
	awaitUnready(t, p, "audit log")
	assert.Equal(t, "failures are counted", metric(t, p, "audit_write_failures_total") > 0, true)

	assert.Must(t, os.Remove(path))
	p.Signal(t, syscall.SIGHUP)
	awaitReady(t, p)
	rig.WantRecords(t, rig.ReadRecords(t, path), "connect deny not_allowlisted")
}

func TestUnreadyWhileTheLogBlocks(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	assert.Must(t, err)
	defer reader.Close()
	defer writer.Close()
	o := rig.NewSite(t, nil).Options(rig.WithAdmin)
	o.Stdout = writer
	p := rig.Serve(t, o)
	for range 40 { // more than the largest pipe holds
		p.Dial(t).Send(t, rig.Get("https://unlisted.test/"+strings.Repeat("a", 32<<10)))
	}
	awaitUnready(t, p, "audit log")
	assert.Equal(t, "metrics still answer", metric(t, p, "open_tunnels"), 0)
	go func() { _, _ = io.Copy(io.Discard, reader) }()
	awaitReady(t, p)
}

func TestSilentClientsCannotFailAProbe(t *testing.T) {
	t.Parallel()
	p := rig.NewSite(t, nil).Serve(t, "--admin-listen", "127.0.0.1:0")
	for range 100 {
		conn, err := net.Dial("tcp", p.AdminAddr(t))
		assert.Must(t, err)
		defer conn.Close()
	}
	assert.Equal(
		t,
		"exit status",
		rig.Fetchgate(t, "health", "--admin-listen", p.AdminAddr(t)).Code,
		0,
	)
}
