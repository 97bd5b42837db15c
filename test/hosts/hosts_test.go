// Package hosts tests --hosts-file in serve, run and check.
package hosts

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestServeJudgesAndFollowsTheFile(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	canary := rig.NewCanary(t, s.At("127.0.0.2"), nil)
	s.DNS.Set(rig.Host, "127.0.0.2")
	path := rig.WriteFile(t, "hosts", "127.0.0.1 origin.test unlisted.test\n")
	p := s.Serve(t, "--hosts-file", path)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
	rig.WantRefusal(t, p.Ask(t, rig.Connect(s.At("unlisted.test"))), 403, "not_allowlisted")

	assert.Must(t, os.WriteFile(path, []byte("127.0.0.2 origin.test\ntypo\n"), 0o600))
	p.AwaitStderr(t, "the old hosts file stays in use: "+path+":2:", 1)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))

	assert.Must(t, os.Rename(rig.WriteFile(t, "new", "127.0.0.2 origin.test\n"), path))
	p.AwaitStderr(t, "the new hosts file is in use", 1)
	rig.WantRefusal(t, p.Ask(t, rig.Connect(s.Authority())), 403, "loopback")
	rig.WantRefusal(t, p.Ask(t, rig.Get(s.URL("/"))), 403, "loopback")
	canary.WantNoConnection(t)
	assert.Equal(t, "DNS queries", len(s.DNS.Queries()), 0)

	s.DNS.Set(rig.Host, "127.0.0.1")
	rig.OverwriteKeepingTime(t, path, "#27.0.0.2 origin.test\n")
	p.AwaitStderr(t, "the new hosts file is in use", 2)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	const policy = "version: 1\nallow: [a.test]\n"
	path := rig.WriteFile(t, "hosts", "10.0.0.1 a.test\n")
	got := rig.Check(t, policy, "", "--hosts-file", path, "a.test")
	assert.Contains(t, "verdict", got.Stdout, "deny private", "10.0.0.1")

	got = rig.Check(t, policy, "", "--hosts-file", path, "--resolve", "a.test=127.0.0.1", "a.test")
	assert.Contains(t, "verdict with --resolve", got.Stdout, "deny loopback")
}

func TestABadFileStopsEachCommand(t *testing.T) {
	t.Parallel()
	path := rig.WriteFile(t, "hosts", "\na.test 127.0.0.1\n")
	for command, status := range map[string]int{"check": 2, "serve": 2, "run": 125} {
		got := rig.Run(t, rig.Cmd{
			Path: rig.Binary(t, "fetchgate"),
			Args: []string{command, "--allow", "a.test", "--dns", rig.NewDNS(t).Addr},
			Env:  []string{"FETCHGATE_HOSTS_FILE=" + path, "FETCHGATE_LISTEN=127.0.0.1:0"},
		})
		assert.Equal(t, "status of "+command, got.Code, status)
		assert.Contains(t, "error", got.Stderr, path+`:2: "a.test" is not an IP address`)
	}
}
