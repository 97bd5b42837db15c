package serve

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	oldPolicy = "version: 1\nallow: [old.test]\n"
	newPolicy = "version: 1\nallow: [new.test]\n"
)

func sourcesOf(
	host string,
) string {
	return "sources:\n  - {id: a, url: \"https://" + host + "/\"}\n"
}

func overwrite(t testing.TB, path, text string) {
	t.Helper()
	assert.Must(t, os.WriteFile(path, []byte(text), 0o600))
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
	assert.Equal(
		t,
		"old.test and new.test are listed",
		[2]bool{listed(t, p, "old.test"), listed(t, p, "new.test")},
		[2]bool{true, false},
	)
}

func awaitNewPolicy(t *testing.T, p *rig.Proxy) {
	t.Helper()
	rig.Eventually(t, "the new policy", func() bool { return listed(t, p, "new.test") })
	assert.Equal(t, "old.test is listed", listed(t, p, "old.test"), false)
}

// settledProxy has looked at its files and found them unchanged, so that only
// a change it notices can cause a reload.
func settledProxy(t *testing.T, o rig.Options) *rig.Proxy {
	t.Helper()
	p := rig.Serve(t, o)
	time.Sleep(1500 * time.Millisecond)
	wantOldPolicy(t, p)
	assert.Lacks(t, "stderr", p.Stderr(), "reload")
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
		"rename": policyChange(func(t *testing.T, path string) { rig.ReplaceFile(t, path, newPolicy) }),
		"edit that keeps size and time": policyChange(func(t *testing.T, path string) {
			rig.OverwriteKeepingTime(t, path, newPolicy)
		}),
		"sources of the policy": sourcesChange(
			func(path string) rig.Options { return rig.Options{Policy: naming(path)} },
		),
		"sources of a flag": sourcesChange(
			func(path string) rig.Options { return rig.Options{Args: []string{"--sources", path}} },
		),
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
			overwrite(
				t,
				filepath.Join(filepath.Dir(p.PolicyFile), "late.yml"),
				sourcesOf("new.test"),
			)
			awaitNewPolicy(t, p)
		},
		"ConfigMap": func(t *testing.T) {
			dir := t.TempDir()
			publish := func(version, host string) {
				assert.Must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
				overwrite(t, filepath.Join(dir, version, "policy.yml"), naming("sources.yml"))
				overwrite(t, filepath.Join(dir, version, "sources.yml"), sourcesOf(host))
				assert.Must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
				assert.Must(
					t,
					os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")),
				)
			}
			publish("..1", "old.test")
			for _, name := range []string{"policy.yml", "sources.yml"} {
				assert.Must(t, os.Symlink("..data/"+name, filepath.Join(dir, name)))
			}
			p := settledProxy(
				t,
				rig.Options{Args: []string{"--policy", filepath.Join(dir, "policy.yml")}},
			)
			publish("..2", "new.test")
			assert.Must(t, os.RemoveAll(filepath.Join(dir, "..1")))
			awaitNewPolicy(t, p)
			assert.Lacks(t, "stderr", p.Stderr(), rig.ReloadFailed)
		},
		"beside a file that is rewritten all the time": func(t *testing.T) {
			busy := rig.WriteFile(t, "sources.yml", sourcesOf("other.test"))
			p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{"--sources", busy}})
			rig.ReplaceFile(t, p.PolicyFile, newPolicy)
			for range 30 {
				rig.ReplaceFile(t, busy, sourcesOf("other.test"))
				time.Sleep(500 * time.Millisecond)
				if listed(t, p, "new.test") {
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
			p := rig.Serve(t, rig.Options{Policy: oldPolicy, Args: []string{rig.WithAdmin}})
			spoil(t, p.PolicyFile)
			p.AwaitStderr(t, rig.ReloadFailed, 1)
			wantOldPolicy(t, p)
			assert.Contains(
				t,
				"stderr",
				p.Stderr(),
				"policy.yml",
				cause,
				p.Await(t, "connect deny not_allowlisted").Policy,
			)
			assert.Equal(t, "failures", metric(t, p, `reloads_total{result="failure"}`), 1)
			assert.Equal(t, "stale", metric(t, p, "policy_stale"), 1)
			awaitReady(t, p)

			rig.ReplaceFile(t, p.PolicyFile, newPolicy)
			awaitNewPolicy(t, p)
			awaitMetric(t, p, "policy_stale", 0)
			assert.Equal(t, "successes", metric(t, p, `reloads_total{result="success"}`), 1)
		}
	}
	text := func(s string) func(*testing.T, string) {
		return func(t *testing.T, path string) { overwrite(t, path, s) }
	}
	together(t, map[string]func(*testing.T){
		"unknown key": broken(`:3: unknown key "denny"`, text(newPolicy+"denny: []\n")),
		"cut short":   broken("YAML", text("version: 1\nallow: [new.test")),
		"empty":       broken("empty", text("")),
		"removed": broken(
			"no such file",
			func(t *testing.T, path string) { assert.Must(t, os.Remove(path)) },
		),
		"valid half, still open": func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux tells whether a file has a writer")
			}
			p := rig.Serve(t, rig.Options{Policy: oldPolicy})
			f, err := os.Create(p.PolicyFile)
			assert.Must(t, err)
			defer f.Close()
			_, err = f.WriteString(newPolicy)
			assert.Must(t, err)
			p.AwaitStderr(t, "reload", 1)
			assert.Contains(t, "stderr", p.Stderr(), "open for writing")
			p.Signal(t, syscall.SIGHUP)
			p.AwaitStderr(t, "open for writing", 2)
			wantOldPolicy(t, p)
			f.Close()
			awaitNewPolicy(t, p)
		},
		"valid half, then the rest": func(t *testing.T) {
			p := settledProxy(t, rig.Options{Policy: oldPolicy})
			start := time.Now()
			overwrite(t, p.PolicyFile, "version: 1\nallow: [old.test, new.test]\n")
			time.Sleep(600 * time.Millisecond)
			early := listed(t, p, "new.test")
			overwrite(
				t,
				p.PolicyFile,
				"version: 1\nallow: [old.test, new.test]\ndeny: [old.test]\n",
			)
			if early && time.Since(start) < time.Second {
				t.Error("the first half was put in force")
			}
			rig.Eventually(t, "the deny list", func() bool { return !listed(t, p, "old.test") })
		},
	})
}
