package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	reloaded     = "fetchgate: reloaded"
	reloadFailed = "fetchgate: error: reload failed"

	oldPolicy = "version: 1\nallow: [old.test]\n"
	newPolicy = "version: 1\nallow: [new.test]\n"
)

func sourcesOf(host string) string { return "sources:\n  - {id: a, url: \"https://" + host + "/\"}\n" }

func overwrite(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func renameOver(t *testing.T, path, text string) {
	t.Helper()
	overwrite(t, path+".new", text)
	must(t, os.Rename(path+".new", path))
}

// reloadNow puts a policy in force with SIGHUP.
func reloadNow(t *testing.T, p *rig.Proxy, policy string) {
	t.Helper()
	before := strings.Count(p.Stderr(), reloaded)
	renameOver(t, p.PolicyFile, policy)
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, reloaded, before+1)
}

// listed reports whether a name with no address gets as far as DNS.
func listed(t *testing.T, p *rig.Proxy, host string) bool {
	t.Helper()
	c := p.Dial(t)
	defer c.Close()
	c.Send(t, rig.Connect(host+":443"))
	return strings.HasSuffix(c.Reply(t).Status, "unresolvable")
}

func wantOldPolicy(t *testing.T, p *rig.Proxy) {
	t.Helper()
	equal(t, "old.test and new.test are listed", [2]bool{listed(t, p, "old.test"), listed(t, p, "new.test")}, [2]bool{true, false})
}

func awaitNewPolicy(t *testing.T, p *rig.Proxy) {
	t.Helper()
	rig.Eventually(t, "the new policy", func() bool { return listed(t, p, "new.test") })
	equal(t, "old.test is listed", listed(t, p, "old.test"), false)
}

// settledProxy has looked at its files and found them unchanged, so that only
// a change it notices can cause a reload.
func settledProxy(t *testing.T, o rig.Options) *rig.Proxy {
	t.Helper()
	p := rig.Serve(t, o)
	time.Sleep(1500 * time.Millisecond)
	wantOldPolicy(t, p)
	lacks(t, "stderr", p.Stderr(), "reload")
	return p
}

// together runs subtests that mostly wait all at once, whatever -parallel is.
func together(t *testing.T, cases map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, run := range cases {
		wg.Go(func() { t.Run(name, run) })
	}
	wg.Wait()
}

func TestReloadOnChange(t *testing.T) {
	t.Parallel()
	policyChange := func(change func(t *testing.T, path string)) func(*testing.T) {
		return func(t *testing.T) {
			p := settledProxy(t, rig.Options{Policy: oldPolicy})
			change(t, p.PolicyFile)
			awaitNewPolicy(t, p)
		}
	}
	sourcesChange := func(options func(path string) rig.Options) func(*testing.T) {
		return func(t *testing.T) {
			path := rig.WriteFile(t, "sources.yml", sourcesOf("old.test"))
			p := settledProxy(t, options(path))
			overwrite(t, path, sourcesOf("new.test"))
			awaitNewPolicy(t, p)
		}
	}
	naming := func(sources string) string { return "version: 1\nallow:\n  - sources: " + sources + "\n" }
	together(t, map[string]func(*testing.T){
		"edit":   policyChange(func(t *testing.T, path string) { overwrite(t, path, newPolicy) }),
		"rename": policyChange(func(t *testing.T, path string) { renameOver(t, path, newPolicy) }),
		"edit that keeps size and time": policyChange(func(t *testing.T, path string) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux compares the change time")
			}
			info, err := os.Stat(path)
			must(t, err)
			overwrite(t, path, newPolicy)
			must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
		}),
		"sources of the policy": sourcesChange(func(path string) rig.Options { return rig.Options{Policy: naming(path)} }),
		"sources of a flag":     sourcesChange(func(path string) rig.Options { return rig.Options{Args: []string{"--sources", path}} }),
		"sources newly named": func(t *testing.T) {
			p := rig.Serve(t, rig.Options{Policy: oldPolicy})
			path := rig.WriteFile(t, "sources.yml", sourcesOf("new.test"))
			overwrite(t, p.PolicyFile, naming(path))
			awaitNewPolicy(t, p)
			overwrite(t, path, sourcesOf("newer.test"))
			rig.Eventually(t, "the newer source", func() bool { return listed(t, p, "newer.test") })
		},
		"sources missing at first": func(t *testing.T) {
			p := rig.Serve(t, rig.Options{Policy: oldPolicy})
			overwrite(t, p.PolicyFile, naming("late.yml"))
			p.AwaitStderr(t, "late.yml", 1)
			wantOldPolicy(t, p)
			overwrite(t, filepath.Join(filepath.Dir(p.PolicyFile), "late.yml"), sourcesOf("new.test"))
			awaitNewPolicy(t, p)
		},
		"ConfigMap": func(t *testing.T) {
			dir := t.TempDir()
			publish := func(version, host string) {
				must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
				overwrite(t, filepath.Join(dir, version, "policy.yml"), naming("sources.yml"))
				overwrite(t, filepath.Join(dir, version, "sources.yml"), sourcesOf(host))
				must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
				must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
			}
			publish("..1", "old.test")
			for _, name := range []string{"policy.yml", "sources.yml"} {
				must(t, os.Symlink("..data/"+name, filepath.Join(dir, name)))
			}
			p := settledProxy(t, rig.Options{Args: []string{"--policy", filepath.Join(dir, "policy.yml")}})
			publish("..2", "new.test")
			must(t, os.RemoveAll(filepath.Join(dir, "..1")))
			awaitNewPolicy(t, p)
			lacks(t, "stderr", p.Stderr(), reloadFailed)
		},
		"beside a file that is rewritten all the time": func(t *testing.T) {
			busy := rig.WriteFile(t, "sources.yml", sourcesOf("other.test"))
			p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{"--sources", busy}})
			renameOver(t, p.PolicyFile, newPolicy)
			for range 30 {
				renameOver(t, busy, sourcesOf("other.test"))
				if time.Sleep(500 * time.Millisecond); listed(t, p, "new.test") {
					return
				}
			}
			t.Error("the policy's change never took effect")
		},
	})
}

func TestReloadKeepsTheOldPolicy(t *testing.T) {
	t.Parallel()
	broken := func(cause string, spoil func(t *testing.T, path string)) func(*testing.T) {
		return func(t *testing.T) {
			p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{withAdmin}})
			spoil(t, p.PolicyFile)
			p.AwaitStderr(t, reloadFailed, 1)
			wantOldPolicy(t, p)
			contains(t, "stderr", p.Stderr(), "policy.yml", cause, p.Await(t, "connect deny not_allowlisted").Policy)
			equal(t, "failures", metric(t, p, `reloads_total{result="failure"}`), 1)
			equal(t, "stale", metric(t, p, "policy_stale"), 1)
			awaitReady(t, p)

			renameOver(t, p.PolicyFile, newPolicy)
			awaitNewPolicy(t, p)
			awaitMetric(t, p, "policy_stale", 0)
			equal(t, "successes", metric(t, p, `reloads_total{result="success"}`), 1)
		}
	}
	text := func(s string) func(*testing.T, string) {
		return func(t *testing.T, path string) { overwrite(t, path, s) }
	}
	together(t, map[string]func(*testing.T){
		"unknown key": broken(`:3: unknown key "denny"`, text(newPolicy+"denny: []\n")),
		"cut short":   broken("YAML", text("version: 1\nallow: [new.test")),
		"empty":       broken("empty", text("")),
		"removed":     broken("no such file", func(t *testing.T, path string) { must(t, os.Remove(path)) }),
		"valid half, still open": func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux tells whether a file has a writer")
			}
			p := rig.Serve(t, rig.Options{Policy: oldPolicy})
			f, err := os.Create(p.PolicyFile)
			must(t, err)
			defer f.Close()
			_, err = f.WriteString(newPolicy)
			must(t, err)
			p.AwaitStderr(t, "reload", 1)
			contains(t, "stderr", p.Stderr(), "open for writing")
			wantOldPolicy(t, p)
			p.Signal(t, syscall.SIGHUP) // vouches for it
			awaitNewPolicy(t, p)
		},
		"valid half, then the rest": func(t *testing.T) {
			p := settledProxy(t, rig.Options{Policy: oldPolicy})
			start := time.Now()
			overwrite(t, p.PolicyFile, "version: 1\nallow: [old.test, new.test]\n")
			time.Sleep(600 * time.Millisecond)
			early := listed(t, p, "new.test")
			overwrite(t, p.PolicyFile, "version: 1\nallow: [old.test, new.test]\ndeny: [old.test]\n")
			if early && time.Since(start) < time.Second {
				t.Error("the first half was put in force")
			}
			rig.Eventually(t, "the deny list", func() bool { return !listed(t, p, "old.test") })
		},
	})
}

func TestReloadRevokes(t *testing.T) {
	t.Parallel()
	s := tlsSite(t, echo)
	kept := tlsSite(t, echo)
	other := "  - {host: origin.test, ports: [" + fmt.Sprint(kept.Port) + "], addresses: [127.0.0.1/32]}\n"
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
			o := s.Options(withAdmin)
			o.Policy += other
			p := rig.Serve(t, o)
			first, second := openTLS(t, p, s), openTLS(t, p, kept)
			reloadNow(t, p, o.Policy+"  - new.test\n")
			wantEcho(t, first)
			wantEcho(t, second)

			reloadNow(t, p, c.policy)
			equal(t, "after the cut", first.Rest(t), "")
			want, cuts := []string{"connect allow", "connect allow", "close revoked", "close revoked"}, 2
			if c.keeps {
				wantEcho(t, second)
				want[3], cuts = "close", 1
			}
			p.Await(t, "close revoked")
			awaitMetric(t, p, `cuts_total{reason="revoked",role=""}`, cuts)
			records := p.WantLog(t, want...)
			equal(t, "the close names the new policy", records[2].Policy != records[0].Policy, true)
		})
	}
}

func TestReloadRevokesARequest(t *testing.T) {
	t.Parallel()
	s := slowSite(t, nil)
	p := s.Serve(t)
	c := p.Dial(t)
	c.Send(t, get(s.URL("/")))
	head := c.Head(t)
	reloadNow(t, p, newPolicy)
	_, err := io.ReadAll(head.Body)
	equal(t, "the client sees a truncated body", err != nil, true)
	p.WantLog(t, "request allow", "close revoked")
}

func TestReloadBeforeTheHello(t *testing.T) {
	t.Parallel()
	s, canary := canarySite(t, nil)
	p := s.Serve(t, "--header-timeout", "1h")
	c := p.Tunnel(t, s.Authority())
	reloadNow(t, p, newPolicy)
	_, _ = io.WriteString(c, rig.ClientHello(t, rig.Host)) // it may be closed already
	c.Rest(t)
	canary.WantNoBytes(t)
	p.Ask(t, rig.Connect(s.Authority()))
	records := p.WantLog(t, "connect deny not_allowlisted", "connect deny not_allowlisted")
	t.Run("the record names what refused it", func(t *testing.T) {
		equal(t, "policy", records[0].Policy, records[1].Policy)
		equal(t, "rule", records[0].Rule, records[1].Rule)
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
	stop := func() { done.Store(true); wg.Wait() }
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
		must(t, os.Rename(log, fmt.Sprint(log, ".", i)))
		reloadNow(t, p, s.Policy()+fmt.Sprintf("  - host%d.test\n", i))
		hashes := regexp.MustCompile(`reloaded; policy (\w+)`).FindAllStringSubmatch(p.Stderr(), -1)
		rig.Eventually(t, "the new policy in the new log", func() bool {
			text, _ := os.ReadFile(log) // it may not be there yet
			return strings.Contains(string(text), hashes[len(hashes)-1][1])
		})
	}
	stop()
	p.Stop(t)

	files, err := filepath.Glob(log + "*")
	must(t, err)
	counts, policies := map[string]int64{}, map[string]bool{}
	for _, file := range files {
		info, err := os.Stat(file)
		must(t, err)
		equal(t, "mode", info.Mode().Perm(), 0o600)
		for _, r := range rig.ParseRecords(t, rig.ReadFile(t, file)) {
			counts[r.Summary()]++
			policies[r.Policy] = true
		}
	}
	equal(t, "records", fmt.Sprint(counts), fmt.Sprint(map[string]int64{"connect allow": fetches.Load(), "close": fetches.Load()}))
	equal(t, "every policy saw traffic", len(policies) >= reloads, true)
	t.Logf("%d fetches under %d policies", fetches.Load(), len(policies))
}

func TestReloadKeepsALogItCannotReopen(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{"--audit-log", log}})
	must(t, os.Rename(log, log+".1"))
	must(t, os.Mkdir(log, 0o700))
	p.Signal(t, syscall.SIGHUP)
	p.AwaitStderr(t, "reopening failed", 1)
	p.Ask(t, rig.Connect("new.test:443"))
	rig.WantRecords(t, rig.ParseRecords(t, rig.ReadFile(t, log+".1")), "connect deny not_allowlisted")
}
