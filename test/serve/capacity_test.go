package serve

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMaxConnections(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := s.Serve(t, rig.WithAdmin, "--max-connections", "2", "--header-timeout", "1h")
	p.Dial(t) // takes no place
	first := rig.OpenTLS(t, p, s)
	second := rig.OpenTLS(t, p, s)
	queries := len(s.DNS.Queries())
	for _, request := range []string{rig.Connect(s.Authority()), rig.Get(s.URL("/"))} {
		reply := p.Ask(t, request)
		rig.WantRefusal(t, reply, 503, "limit_exceeded")
		assert.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	}
	assert.Equal(t, "DNS queries", len(s.DNS.Queries()), queries)
	rig.WantRefusal(t, p.Ask(t, rig.Connect("unlisted.test:443")), 403, "not_allowlisted")
	p.Await(t, "connect deny limit_exceeded")
	assert.Equal(t, "the bound", metric(t, p, "max_connections"), 2)
	awaitReady(t, p)
	rig.WantEcho(t, first)

	first.Close()
	second.Close()
	for range 2 {
		rig.Eventually(t, "a free place", func() bool {
			c := p.Dial(t)
			c.Send(t, rig.Connect(s.Authority()))
			return c.Head(t).StatusCode == 200
		})
	}
	rig.WantRefusal(t, p.Ask(t, rig.Connect(s.Authority())), 503, "limit_exceeded")
}

func TestMaxConnectionsAreFreedByRefusals(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t, "--max-connections", "1", "--allow", "missing.test")
	for range 3 {
		rig.WantRefusal(t, p.Ask(t, rig.Connect("missing.test:443")), 502, "unresolvable")
		rig.WantRefusal(t, p.Ask(t, rig.Get("https://missing.test/")), 502, "unresolvable")
	}
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
}

func TestMaxConnectionsBadValue(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"0", "-1", "many", ""} {
		o := rig.Options{Args: []string{"--allow", "a.test", "--max-connections", value}}
		r := rig.Run(t, o.ServeCmd(t))
		assert.Equal(t, "exit status for "+value, r.Code, 2)
		assert.Contains(t, "stderr", r.Stderr, "--max-connections")
	}
}

// crampedProxy may have 128 file descriptors.
func crampedProxy(t *testing.T, s *rig.Site, args ...string) *rig.Proxy {
	t.Helper()
	o := s.Options(append([]string{rig.WithAdmin, "--header-timeout", "1h"}, args...)...)
	return rig.StartProxy(t, o.ServeCmd(t).Under(rig.Need(t, "sh"), "-c", `ulimit -n 128 && exec "$@"`, "sh"))
}

func TestMaxConnectionsFitTheDescriptors(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := crampedProxy(t, s)
	bound := metric(t, p, "max_connections")
	assert.Equal(t, "the bound", bound, 43)
	var tunnels []*rig.Conn
	for range bound {
		tunnels = append(tunnels, rig.OpenTLS(t, p, s))
	}
	var burst []*rig.Conn
	for range 100 {
		c := p.Dial(t)
		c.Send(t, rig.Connect(s.Authority()))
		burst = append(burst, c)
	}
	for _, c := range burst {
		rig.WantRefusal(t, c.Reply(t), 503, "limit_exceeded")
	}
	awaitReady(t, p)
	for _, c := range tunnels {
		rig.WantEcho(t, c)
	}
	assert.Lacks(t, "the output", p.Stderr()+p.Stdout(), "too many open files", "warning")
	assert.Contains(
		t,
		"stderr",
		crampedProxy(t, s, "--max-connections", "44").Stderr(),
		"warning",
		"fits 43 connections",
	)
}

func TestSilentClientsMakeWay(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	p := crampedProxy(t, s)
	before := rig.OpenTLS(t, p, s)
	silent := p.Dial(t)
	slow := p.Dial(t)
	slow.Send(t, strings.TrimSuffix(rig.Connect(s.Authority()), "\r\n"))
	for range 120 {
		p.Dial(t)
	}
	rig.WantEcho(t, rig.OpenTLS(t, p, s))
	rig.WantEcho(t, before)
	assert.Equal(t, "what the first two were told", silent.Rest(t)+slow.Rest(t), "")
	p.Await(t, "connect error client_closed")
	assert.Lacks(t, "the output", p.Stderr()+p.Stdout(), "too many open files")
}
