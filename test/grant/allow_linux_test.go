package grant

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestGrantCuresTheRefusalThatNamesIt(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	m.uid = 0 // The other tests have an ordinary user.
	m.home = m.folder("root")
	wantFailure(t, m.allow("", "b.test"), 1, "no run is under way")
	r := m.start("--allow", "a.test")
	const ask = "ask your user to run `fetchgate allow b.test` in another terminal"
	assert.Contains(t, "curl's log", r.do("curl -sv https://b.test/"), ask)
	assert.Contains(t, "Python's error",
		r.do(`python3 -c 'import urllib.request as r; r.urlopen("https://b.test/")'`), ask)
	assert.Lacks(t, "the refusal of another port", r.do("curl -sv https://b.test:8443/"), "fetchgate allow")
	assert.Equal(t, "c.test is reached", r.reaches("c.test"), false)
	const direct = "curl -s --noproxy '*' https://b.test/"
	assert.Equal(t, "without the proxy", r.do(direct), "")

	got := m.allow("", "B.test.")
	assert.Contains(t, "result", got.Stdout, "Allowed reading from b.test until this run ends", r.dir, "sh -c")
	assert.Equal(t, "b.test is reached", r.reaches("b.test"), true)
	assert.Equal(t, "without the proxy", r.do(direct), rig.Greeting)
	assert.Contains(t, "a repeated grant", m.allow("", "b.test").Stdout, "Nothing changed")
	const post = "curl -s -d x https://b.test/form"
	assert.Contains(t, "a write", r.do(post), "ask your user to run `fetchgate allow --write b.test`")
	assert.Equal(t, "requests at the origin", len(m.Origin.Requests()), 2)
	m.grant("--write", "b.test")
	assert.Equal(t, "a granted write", r.do(post), rig.Greeting)
	assert.Equal(t, "another write", r.do("curl -s -X PUT https://b.test/later"), rig.Greeting)

	closing := r.end().Stderr
	assert.Contains(t, "closing message", closing,
		"granted for this run only: --allow b.test\n", "granted for this run only: --allow-write b.test\n",
		"not_allowlisted b.test\n", "ports: [8443]", "method_not_allowed b.test (granted since)\n", "add:  --allow c.test")
	assert.Lacks(t, "closing message", closing, ":  --allow b.test", ":  --allow-write b.test", "another terminal")
	assert.Equal(t, "grants", r.granted(), "fetchgate allow b.test; fetchgate allow --write b.test")
	wantReports(t, r.log)

	wantFailure(t, m.allow("", "b.test"), 1, "no run is under way")
	assert.Equal(t, "the next run reaches b.test", m.start("--allow", "a.test").reaches("b.test"), false)
}

func TestNoGrantIsOfferedForANameWithASecretsValue(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	r := m.start("--allow", "key.test", "--secret", "KEY@key.test")
	refusal := r.do("curl -sv https://the-real-value.b.test/")
	assert.Contains(t, "the refusal", refusal, "not_allowlisted")
	assert.Lacks(t, "the refusal", refusal, "fetchgate allow")
}

func wantReports(t *testing.T, log string) {
	records := rig.ReadRecords(t, log)
	first := records[slices.IndexFunc(records, func(r rig.Record) bool { return r.Rule == "fetchgate allow b.test" })]
	assert.Equal(t, "the first record with the grant's rule", first.Summary()+" "+first.Host, "grant allow b.test")
	passed := slices.DeleteFunc(records, func(r rig.Record) bool { return r.Decision != "allow" || r.Event == "grant" })

	summary := rig.Fetchgate(t, "audit", log).Stdout
	assert.Contains(t, "summary", summary, fmt.Sprint(len(passed), " allowed"), "Granted during a run", "any request")
	assert.Contains(t, "explanation", rig.Fetchgate(t, "audit", "--id", first.ID, log).Stdout, "The user added this host")
	assert.Contains(t, "JSON", rig.Fetchgate(t, "audit", "--format", "json", log).Stdout, `"grants"`)
	suggested := rig.Fetchgate(t, "audit", "--suggest", log).Stdout
	assert.Contains(t, "suggestion", suggested, `methods: [PUT], paths: ["/later"]`)
	for policy, denied := range map[string]int{suggested: 0, "version: 1\nallow: [a.test]": len(passed)} {
		got := rig.Fetchgate(t, "audit", "--replay", rig.WriteFile(t, "policy.yml", policy), log)
		assert.Contains(t, "replay", got.Stdout, fmt.Sprintf(", %d would now be denied", denied))
	}
}

func TestGrantLeavesTheRestAsItWas(t *testing.T) {
	rig.Slow(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	m := newMachine(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			close(arrived)
			<-release
		case "/start":
			w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(w, `<a href="/story">story</a>`)
			return
		}
		_, _ = io.WriteString(w, rig.Greeting)
	})
	if m == nil {
		return
	}
	file := m.put(m.folder("policy")+"/policy.yml", `version: 1
allow: [key.test, {host: "*.wide.test", methods: [PUT]}, {host: news.test, links: 1}]
start: ["https://news.test/start"]
secrets: {KEY: key.test}
limits: {fetches: 2/h}
`)
	r := m.start("--policy", file)
	r.do("curl -s https://news.test/start")
	r.do("curl -s -X PUT https://www.wide.test/slow >/tmp/slow &")
	<-arrived
	m.put(file, "version: 1\nallow: [c.test]\n")
	m.grant("www.wide.test")
	close(release)

	assert.Equal(t, "the request that was open", r.do("wait; cat /tmp/slow"), rig.Greeting)
	assert.Equal(t, "the granted host is reached", r.reaches("www.wide.test"), true)
	assert.Equal(t, "a host of the changed file is reached", r.reaches("c.test"), false)
	assert.Equal(t, "a learnt link", r.do("curl -s https://news.test/story"), rig.Greeting)
	assert.Contains(t, "a third fetch", r.do("curl -s https://news.test/start"), "limit_exceeded")
	const withKey = `curl -s -H "Authorization: Bearer $KEY" `
	assert.Contains(t, "the key at the granted host", r.do(withKey+"https://www.wide.test/"), "secret_leak")
	r.do(withKey + "https://key.test/")
	requests := m.Origin.Requests()
	assert.Equal(t, "the key at its host", requests[len(requests)-1].Header.Get("Authorization"), "Bearer the-real-value")
}

func TestGrantThatCannotWorkSaysWhy(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	m.DNS.Set("inner.test", "127.0.0.1")
	m.DNS.SetAnswer("alias.test", rig.Answer{CNAME: "c.test"})
	r := m.start("--policy", m.put(m.folder("policy")+"/policy.yml",
		"version: 1\nallow: [{host: a.test, api: git}]\ndeny: [c.test]\n"))
	for pattern, want := range map[string]string{
		"c.test":            "matches the deny entry",
		"alias.test":        "is an alias (CNAME) of c.test",
		"a.test":            "would undo the api",
		"inner.test":        "resolves to 127.0.0.1",
		"127.0.0.1":         "loopback address",
		"api.anthropic.com": "start the run again with --allow api.anthropic.com",
	} {
		wantFailure(t, m.allow("", pattern), 1, want, "hint: ")
	}
	for _, args := range []string{"", "a.test b.test", "a.test,b.test", "https://b.test/", "b.test:8443"} {
		wantFailure(t, m.allow("", strings.Fields(args)...), 2, "hint: ")
	}
	assert.Lacks(t, "refusals", r.do("curl -sv https://c.test/ https://a.test/ https://api.anthropic.com/"), "fetchgate allow")
	m.grant("unknown.test") // It may get an address later.
	assert.Equal(t, "grants", r.granted(), "fetchgate allow unknown.test")
}

func TestGrantNeedsItsRecord(t *testing.T) {
	rig.Slow(t)
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	r := m.start("--allow", "a.test", "--audit-log", "/dev/full")
	wantFailure(t, m.allow("", "b.test"), 1, "cannot record the grant")
	assert.Contains(t, "refusal", r.do("curl -sv https://b.test/"), "not_allowlisted")
}

func TestUnconfinedRunTakesNoGrant(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	for _, flag := range []string{"--confine=false", "--no-isolate"} {
		r := m.start("--allow", "a.test", flag)
		wantFailure(t, m.allow("", "b.test"), 1, "takes no grants", flag)
		assert.Lacks(t, "its own attempt", r.do("fetchgate allow b.test"), "Allowed")
		refusal := r.do("curl -sv https://b.test/")
		assert.Contains(t, "refusal", refusal, "not_allowlisted")
		assert.Lacks(t, "refusal", refusal, "fetchgate allow")
		r.end()
	}
}
