package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const checkPolicy = `version: 1
allow:
  - origin.test
  - "*.wild.test"
deny:
  - bad.wild.test
`

func TestCheckExplains(t *testing.T) {
	t.Parallel()
	for url, tt := range map[string]struct {
		code int
		says []string
	}{
		"https://origin.test/x":     {0, []string{"allow", "policy.yml:3"}},
		"a.wild.test":               {0, []string{"allow", "policy.yml:4"}},
		"https://BAD.wild.test./":   {1, []string{"denylisted", "policy.yml:6"}},
		"https://unlisted.test/":    {1, []string{"not_allowlisted", `- "unlisted.test"`}},
		"https://origin.test:9999/": {1, []string{"port_not_allowed", "ports: [9999]"}},
		"http://origin.test/":       {1, []string{"not_https"}},
		"https://127.1/":            {1, []string{"invalid_target"}},
		"http://169.254.169.254/":   {1, []string{"metadata"}},
	} {
		t.Run(url, func(t *testing.T) {
			t.Parallel()
			got := rig.Check(t, checkPolicy, "", "--no-resolve", url)
			assert.Equal(t, "exit status", got.Code, tt.code)
			assert.Contains(t, "output", got.Stdout, tt.says...)
		})
	}
}

func TestCheckWithGivenAnswers(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		"8.8.8.8":                  "check allow",
		"64:ff9b::808:808":         "check allow",
		"169.254.169.254":          "check deny metadata",
		"64:ff9b::a9fe:a9fe":       "check deny metadata",
		"8.8.8.8,10.0.0.1":         "check deny private",
		"10.0.0.1,169.254.169.254": "check deny metadata",
	} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			got := rig.Check(
				t,
				checkPolicy,
				"",
				"--json",
				"--resolve",
				"Origin.Test.="+answer,
				"https://origin.test/a?key=SECRET",
			)
			records := rig.ParseRecords(t, got.Stdout)
			rig.WantRecords(t, records, want)
			assert.Equal(t, "succeeded", got.Code == 0, want == "check allow")
			assert.Equal(t, "resolved", strings.Join(records[0].Resolved, ","), answer)
			assert.Equal(t, "path", records[0].Path, "/a")
			assert.Lacks(t, "output", got.Stdout, "SECRET")
		})
	}
}

func TestCheckReadsStandardInput(t *testing.T) {
	t.Parallel()
	got := rig.Check(
		t,
		checkPolicy,
		"\ufefforigin.test\r\n\r\nhttps://unlisted.test/\nnot a url/\na.wild.test",
		"--json",
		"--no-resolve",
		"-",
	)
	assert.Equal(t, "exit status", got.Code, 1)
	rig.WantRecords(t, rig.ParseRecords(t, got.Stdout),
		"check allow", "check deny not_allowlisted", "check deny invalid_target", "check allow")
}

func TestCheckCannotControlATerminal(t *testing.T) {
	t.Parallel()
	got := rig.Check(t, checkPolicy, "", "--no-resolve", "https://a\x1b[2J\u009b\u202e.test/")
	assert.Equal(t, "exit status", got.Code, 1)
	assert.Lacks(t, "output", got.Stdout+got.Stderr, "\x1b", "\u009b", "\u202e")
}

func TestCheckRunsThePolicyTests(t *testing.T) {
	t.Parallel()
	const passing = checkPolicy + `tests:
  - {url: "https://origin.test/", want: allow}
  - {url: "https://origin.test/", resolves: [169.254.169.254], want: metadata}
  - {url: "https://unlisted.test/", want: deny}
`
	assert.Equal(t, "exit status", rig.Check(t, passing, "").Code, 0)

	got := rig.Check(t, passing+"  - {url: \"https://bad.wild.test/\", want: allow}\n", "")
	assert.Equal(t, "exit status", got.Code, 1)
	assert.Contains(
		t,
		"output",
		got.Stdout+got.Stderr,
		"policy.yml:11",
		"bad.wild.test",
		"denylisted",
	)
}

func TestCheckAgreesWithTheProxy(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	s.DNS.Set("inner.wild.test", "127.0.0.2")
	o := s.Options()
	o.Policy += fmt.Sprintf(
		"  - {host: \"*.wild.test\", ports: [%d]}\ndeny: [bad.wild.test]\n",
		s.Port,
	)
	p := rig.Serve(t, o)
	urls := []string{"https://origin.test/", "http://" + s.Authority() + "/"}
	for _, host := range []string{"unlisted.test", "bad.wild.test", "inner.wild.test", "missing.wild.test", "127.0.0.1", "127.1", rig.Host} {
		urls = append(urls, "https://"+s.At(host)+"/page")
	}
	for _, url := range urls {
		p.Ask(t, rig.Get(url))
	}
	served := p.Stop(t)

	got := rig.Fetchgate(
		t,
		append(
			[]string{"check", "--json", "--policy", p.PolicyFile, "--dns", s.DNS.Addr},
			urls...)...)
	checked := rig.ParseRecords(t, got.Stdout)
	if len(checked) != len(urls) || len(served) != len(urls)+1 {
		t.Fatalf(
			"%d URLs gave %d records from check and %d from serve",
			len(urls),
			len(checked),
			len(served),
		)
	}
	verdict := func(r rig.Record) string {
		return fmt.Sprintln(
			r.Decision,
			r.Reason,
			r.Host,
			r.Port,
			r.Method,
			r.Path,
			r.Rule,
			r.Resolved,
			r.Policy,
		)
	}
	for i, url := range urls {
		assert.Equal(t, url, verdict(checked[i]), verdict(served[i]))
	}
}

func TestCheckNeverConnects(t *testing.T) {
	t.Parallel()
	s, canary := rig.CanarySite(t, nil)
	got := rig.Fetchgate(
		t,
		"check",
		"--policy",
		rig.WriteFile(t, "policy.yml", s.Policy()),
		"--dns",
		s.DNS.Addr,
		s.URL("/"),
	)
	assert.Equal(t, "exit status", got.Code, 0)
	rig.WantOneLookup(t, s.DNS)
	canary.WantNoConnection(t)
}

func TestShippedPolicy(t *testing.T) {
	t.Parallel()
	policy := filepath.Join(rig.Root(t), "configs", "fetchgate.yml")
	sources := filepath.Join(rig.Root(t), "configs", "sources.yml")
	assert.Contains(t, "the policy", rig.ReadFile(t, policy), "\ntests:")
	assert.Contains(t, "the sources", rig.ReadFile(t, sources), "url:")
	got := rig.Fetchgate(t, "check", "--policy", policy)
	assert.Equal(t, "exit status", got.Code, 0)
	assert.Lacks(t, "standard error", got.Stderr, "warning")

	var urls, want []string
	for url, trust := range map[string]string{
		"www.anthropic.com/news": "primary", "openai.com/news/": "primary", "deepmind.google/discover/blog/": "primary",
		"ai.meta.com/blog/": "primary", "mistral.ai/news/": "primary", "simonwillison.net/": "reputable",
		"huggingface.co/blog": "community", "news.ycombinator.com/": "community",
	} {
		urls = append(urls, "https://"+url)
		want = append(want, "check allow "+trust)
	}
	urls = append(urls, "https://api.anthropic.com/v1/models", "example.com")
	for flag, want := range map[string][]string{
		"--policy=" + policy:   append(slices.Clone(want), "check allow ", "check deny not_allowlisted "),
		"--sources=" + sources: append(slices.Clone(want), "check deny not_allowlisted ", "check deny not_allowlisted "),
	} {
		var verdicts []string
		for _, r := range rig.ParseRecords(t, rig.Fetchgate(t, append([]string{"check", "--json", "--no-resolve", flag}, urls...)...).Stdout) {
			verdicts = append(verdicts, r.Summary()+" "+r.Trust)
		}
		assert.Equal(t, flag, strings.Join(verdicts, "; "), strings.Join(want, "; "))
	}
}
