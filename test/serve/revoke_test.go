package serve

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestReloadRevokes(t *testing.T) {
	t.Parallel()
	s := rig.TLSSite(t, rig.Echo)
	kept := rig.TLSSite(t, rig.Echo)
	other := "  - {host: origin.test, ports: [" + fmt.Sprint(
		kept.Port,
	) + "], addresses: [127.0.0.1/32]}\n"
	for name, c := range map[string]struct {
		policy string
		keeps  bool
	}{
		"host unlisted":    {"version: 1\n", false},
		"host denied":      {s.Policy() + other + "deny: [origin.test]\n", false},
		"address denied":   {s.Policy() + other + "deny: [127.0.0.0/24]\n", false},
		"port removed":     {kept.Policy(), true},
		"address unopened": {strings.Replace(s.Policy(), "127.0.0.1/32", "127.0.0.2/32", 1) + other, true},
	} {
		t.Run(name, func(t *testing.T) {
			o := s.Options(rig.WithAdmin)
			o.Policy += other
			p := rig.Serve(t, o)
			first := rig.OpenTLS(t, p, s)
			second := rig.OpenTLS(t, p, kept)
			p.Reload(t, o.Policy+"  - new.test\n", rig.Reloaded)
			rig.WantEcho(t, first)
			rig.WantEcho(t, second)

			p.Reload(t, c.policy, rig.Reloaded)
			assert.Equal(t, "after the cut", first.Rest(t), "")
			want := []string{"connect allow", "connect allow", "close revoked", "close revoked"}
			cuts := 2
			if c.keeps {
				rig.WantEcho(t, second)
				want[3] = "close"
				cuts = 1
			}
			p.Await(t, "close revoked")
			awaitMetric(t, p, `cuts_total{reason="revoked",role=""}`, cuts)
			records := p.WantLog(t, want...)
			assert.Equal(
				t,
				"the close names the new policy",
				records[2].Policy != records[0].Policy,
				true,
			)
		})
	}
}

func TestReloadRevokesARequest(t *testing.T) {
	t.Parallel()
	s := slowSite(t, nil)
	p := s.Serve(t)
	c := p.Dial(t)
	c.Send(t, rig.Get(s.URL("/")))
	head := c.Head(t)
	p.Reload(t, newPolicy, rig.Reloaded)
	_, err := io.ReadAll(head.Body)
	assert.Equal(t, "the client sees a truncated body", err != nil, true)
	p.WantLog(t, "request allow", "close revoked")
}

func TestReloadBeforeTheHello(t *testing.T) {
	t.Parallel()
	s, canary := rig.CanarySite(t, nil)
	p := s.Serve(t, "--header-timeout", "1h")
	c := p.Tunnel(t, s.Authority())
	p.Reload(t, newPolicy, rig.Reloaded)
	_, _ = io.WriteString(c, rig.ClientHello(t, rig.Host)) // it may be closed already
	c.Rest(t)
	canary.WantNoBytes(t)
	p.Ask(t, rig.Connect(s.Authority()))
	records := p.WantLog(t, "connect deny not_allowlisted", "connect deny not_allowlisted")
	t.Run("the record names what refused it", func(t *testing.T) {
		assert.Equal(t, "policy", records[0].Policy, records[1].Policy)
		assert.Equal(t, "rule", records[0].Rule, records[1].Rule)
	})
}

func TestReloadsAndRotationsUnderLoad(t *testing.T) {
	t.Parallel()
	const reloads = 100
	s := rig.NewSite(t, nil)
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	p := s.Serve(t, "--audit-log", log)
	var fetches atomic.Int64
	var done atomic.Bool
	var wg sync.WaitGroup
	stop := func() {
		done.Store(true)
		wg.Wait()
	}
	defer stop()
	for range 4 {
		wg.Go(func() {
			for client := p.Client(s.CA); !done.Load(); fetches.Add(1) {
				resp, err := client.Get(s.URL("/"))
				var page []byte
				if err == nil {
					page, err = io.ReadAll(resp.Body)
					resp.Body.Close()
				}
				if err != nil || string(page) != rig.Greeting {
					t.Errorf("a fetch got %q, %v", page, err)
				}
			}
		})
	}
	for i := range reloads {
		assert.Must(t, os.Rename(log, fmt.Sprint(log, ".", i)))
		p.Reload(t, s.Policy()+fmt.Sprintf("  - host%d.test\n", i), rig.Reloaded)
		hashes := regexp.MustCompile(`reloaded; policy (\w+)`).FindAllStringSubmatch(p.Stderr(), -1)
		rig.Eventually(t, "the new policy in the new log", func() bool {
			text, _ := os.ReadFile(log) // it may not be there yet
			return strings.Contains(string(text), hashes[len(hashes)-1][1])
		})
	}
	stop()
	p.Stop(t)

	files, err := filepath.Glob(log + "*")
	assert.Must(t, err)
	counts := map[string]int64{}
	policies := map[string]bool{}
	for _, file := range files {
		info, err := os.Stat(file)
		assert.Must(t, err)
		assert.Equal(t, "mode", info.Mode().Perm(), 0o600)
		for _, r := range rig.ReadRecords(t, file) {
			counts[r.Summary()]++
			policies[r.Policy] = true
		}
	}
	assert.Equal(
		t,
		"records",
		fmt.Sprint(counts),
		fmt.Sprint(map[string]int64{"connect allow": fetches.Load(), "close": fetches.Load()}),
	)
	assert.Equal(t, "every policy saw traffic", len(policies) >= reloads, true)
	t.Logf("%d fetches under %d policies", fetches.Load(), len(policies))
}

func TestReloadKeepsALogItCannotReopen(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{"--audit-log", log}})
	assert.Must(t, os.Rename(log, log+".1"))
	assert.Must(t, os.Mkdir(log, 0o700))
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, "reopening failed", 1)
	p.Ask(t, rig.Connect("new.test:443"))
	rig.WantRecords(
		t,
		rig.ReadRecords(t, log+".1"),
		"connect deny not_allowlisted",
	)
}
