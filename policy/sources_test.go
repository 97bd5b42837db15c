package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func loadSources(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := loadFiles(t, "version: 1\nallow: [{sources: s.yml}]", text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSourcesReadAsRubyReadsThem(t *testing.T) {
	for _, c := range []struct{ keys, want, warning string }{
		{"topics: [x]", "allow", ""},
		{"enabled: YES", "allow", ""},
		{"enabled: no", "not_allowlisted", ""},
		{"enabled: oFf", "not_allowlisted", ""},
		{"enabled: False", "not_allowlisted", ""},
		{"Enabled: false", "not_allowlisted", ""},
		{"enabled: true, enabled: false", "not_allowlisted", ""},
		{"enabled: false, enabled: true", "allow", ""},
		{"<<: *parked", "not_allowlisted", ""},
		{"<<: [*parked], enabled: true", "allow", ""},
		{"enabled: 'true'", "not_allowlisted", "s.yml:4: source \"a\" is skipped: enabled"},
		{"enabled: 1", "not_allowlisted", "skipped: enabled"},
		{"enabled: ", "not_allowlisted", "skipped: enabled"},
		{"url: 'http://a.example/'", "not_allowlisted", "not_https"},
		{"url: 'https://*.example/'", "not_allowlisted", "invalid_target"},
		{"url: 'https://www.a.example/'", "not_allowlisted", ""},
		{"url: 'https://a.example:8443/'", "allow", "not port 8443"},
		{"trust: gospel", "allow", "using rumor"},
	} {
		p := loadSources(t, "x: &parked {enabled: false}\nsources:\n- {url: 'https://b.example/'}\n- {id: a, url: 'https://a.example/', "+c.keys+"}")
		warnings := strings.Join(p.Warnings(), "\n")
		if got := verdict(p, "https://a.example/", public); got != c.want || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: got %s and %q, want %s and %q", c.keys, got, warnings, c.want, c.warning)
		}
	}
}

func TestTrustFollowsTheLongestPath(t *testing.T) {
	p := loadSources(t, `
defaults: {trust: community}
sources:
- {id: news, url: "https://a.example/news/", trust: Primary}
- {id: talk, url: "https://a.example/news/talk"}
- {id: gossip, url: "https://a.example/gossip", trust: rumor}`)
	for path, want := range map[string]string{
		"/news":                "news primary",
		"/news/x?y=/../z":      "news primary",
		"/x/../news/y":         "news primary",
		"/news/talk/1":         "talk community",
		"/news/%74alk/1":       "talk community",
		"/newsletter":          "gossip rumor",
		"/news/../x":           "gossip rumor",
		"/news/%2e%2E/x":       "gossip rumor",
		"/news/..%2fx":         "gossip rumor",
		"/news/..;/x":          "gossip rumor",
		`/news/..\x`:           "gossip rumor",
		"/news/a//../../x":     "gossip rumor",
		"/gossip/a%2f../../..": "gossip rumor",
	} {
		a, err := admit(p, "", "https://a.example"+path)
		if b := a.Basis(); err != nil || b.Source+" "+string(b.Trust) != want || b.Rule != "p.yml:2" {
			t.Errorf("%s: got %+v, %v; want %s", path, b, err, want)
		}
	}
}

func TestUnknownTrustIsTheLowest(t *testing.T) {
	for _, c := range []struct {
		defaults, row string
		want          policy.Trust
	}{
		{"primary", "rumour", policy.Rumor},
		{"primary", "[primary]", policy.Rumor},
		{"gospel", "null", policy.Rumor},
		{"gospel", "primary", policy.Primary},
		{"null", "null", policy.Reputable},
	} {
		text := fmt.Sprintf("defaults: {trust: %s}\nsources: [{url: 'https://a.example/', trust: %s}]", c.defaults, c.row)
		a, err := admit(loadSources(t, text), "", "https://a.example/")
		assert.Must(t, err)
		assert.Equal(t, text, a.Basis().Trust, c.want)
	}
}

func TestSourcesWithoutAListIsAnError(t *testing.T) {
	for _, text := range []string{"", "version: 1", "sources: {a: b}"} {
		if _, err := loadFiles(t, "allow: [{sources: s.yml}]", text); err == nil || !strings.Contains(assert.Message(err), "s.yml:1: there is no list named sources") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMergeBombAndCycleInSourcesEnd(t *testing.T) {
	text := "m0: &m0 {<<: *m0}\n"
	for i := range 60 {
		text += fmt.Sprintf("m%d: &m%[1]d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	if got := verdict(loadSources(t, text+"sources: [{<<: *m60, url: 'https://a.example/'}]"), "https://a.example/", public); got != "allow" {
		t.Error(got)
	}
}
