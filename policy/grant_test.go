package policy_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const grantPolicy = `
allow:
  - read.test
  - {host: "*.wide.test", methods: [PUT], ports: [443, 8443]}
  - {host: "*.inner.test", addresses: [10.0.0.0/8]}
  - {host: docs.test, paths: [/docs/**]}
  - {host: port.test, ports: [8443]}
  - {host: "*.news.test", links: 1}
  - {host: git.hub.test, api: git}
  - key.test
deny: [bad.test, "*.worse.test", no.fine.test, 192.88.98.0/24]
start: ["https://a.news.test/"]
secrets: {KEY: key.test}
roles: {scout: {token_env: SCOUT}}
tests: [{url: "https://tested.test/", want: deny}]
`

func withGrant(t *testing.T, p *policy.Policy, role, pattern string, write bool) *policy.Policy {
	t.Helper()
	next, _, err := p.WithGrant(role, policy.Grant{Pattern: pattern, Write: write})
	assert.Must(t, err)
	return next
}

func questionFor(t *testing.T, role, method, url string) policy.Question {
	t.Helper()
	target, err := policy.ParseRequestTarget(url)
	assert.Must(t, err)
	return policy.Question{Role: role, Target: target, Request: &policy.Request{Method: method}}
}

func reasonFor(p *policy.Policy, q policy.Question) policy.Reason {
	if _, err := p.Judge(q); err != nil {
		return policy.RefusalIn(err).Reason
	}
	return ""
}

func TestGrantOnlyAdds(t *testing.T) {
	before := load(t, grantPolicy)
	p := withGrant(t, before, "", "new.test", false)
	p = withGrant(t, p, "", "a.wide.test", false)
	p = withGrant(t, p, "", "*.hub.test", true)
	p = withGrant(t, p, "", "*.fine.test", true)
	p = withGrant(t, p, "", "a.fine.test", false)
	for _, c := range []struct {
		method, url string
		want        policy.Reason
	}{
		{"GET", "https://new.test/", ""},
		{"POST", "https://new.test/", policy.MethodNotAllowed},
		{"GET", "https://new.test:8443/", policy.PortNotAllowed},
		{"GET", "https://www.new.test/", policy.NotAllowlisted},
		{"GET", "https://a.wide.test/", ""},
		{"PUT", "https://a.wide.test:8443/", ""},
		{"GET", "https://b.wide.test/", policy.MethodNotAllowed},
		{"POST", "https://www.hub.test/", ""},
		{"POST", "https://git.hub.test/", policy.OperationNotAllowed},
		{"POST", "https://a.fine.test/", ""},
		{"GET", "https://no.fine.test/", policy.Denylisted},
	} {
		assert.Equal(t, c.method+" "+c.url, reasonFor(p, questionFor(t, "", c.method, c.url)), c.want)
	}

	q := questionFor(t, "", "GET", "https://new.test/")
	assert.Equal(t, "under the earlier policy", reasonFor(before, q), policy.NotAllowlisted)
	assert.Equal(t, "the hash is the same", p.Hash() == before.Hash(), false)
	q.Resolved = []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	assert.Equal(t, "at a private address", reasonFor(p, q), policy.Private)
}

func TestGrantIsForOneRole(t *testing.T) {
	before := load(t, grantPolicy)
	p := withGrant(t, before, "scout", "new.test", false)
	q := questionFor(t, "scout", "GET", "https://new.test/")
	assert.Equal(t, "the role", reasonFor(p, q), "")
	assert.Equal(t, "the role before", reasonFor(before, q), policy.NotAllowlisted)
	q.Role = ""
	assert.Equal(t, "the top level", reasonFor(p, q), policy.NotAllowlisted)
}

func TestGrantUndoesNothing(t *testing.T) {
	p := load(t, grantPolicy)
	for pattern, want := range map[string]string{
		"bad.test":       "matches the deny entry at p.yml:",
		"a.worse.test":   "matches the deny entry",
		"*.a.worse.test": "matches the deny entry",
		"192.88.98.1":    "matches the deny entry",
		"10.0.0.1":       "private address",
		"*.com":          "public suffix",
		"a.news.test":    "would undo the links of p.yml:",
		"*.news.test":    "would undo the links",
		"*.a.news.test":  "would undo the links",
		"git.hub.test":   "would undo the api",
		"tested.test":    "would fail the policy's test at p.yml:",
	} {
		for _, write := range []bool{false, true} {
			_, _, err := p.WithGrant("", policy.Grant{Pattern: pattern, Write: write})
			assert.Contains(t, pattern, assert.Message(err), want)
		}
	}
	_, _, err := loadFlags(t, policy.Config{UpstreamNames: true}).WithGrant("", policy.Grant{Pattern: "*"})
	assert.Contains(t, "every host, by name", assert.Message(err), "--upstream-names")
}

func TestGrantOfAModelsHost(t *testing.T) {
	const host = "api.anthropic.com"
	_, _, err := loadFlags(t, policy.Config{}).WithGrant("", policy.Grant{Pattern: host})
	assert.Contains(t, "a new host", assert.Message(err), "placeholder", "--allow "+host)

	p := loadFlags(t, policy.Config{Allow: []string{host}})
	assert.Equal(t, "the policy that has it", withGrant(t, p, "", host, false), p)
	_, _, err = p.WithGrant("", policy.Grant{Pattern: host, Write: true})
	assert.Contains(t, "every request", assert.Message(err), "would undo the api")
}

func TestGrantsAreBounded(t *testing.T) {
	p := loadFlags(t, policy.Config{})
	for i := range policy.MaxGrants {
		p = withGrant(t, p, "", fmt.Sprintf("h%d.test", i), true)
	}
	assert.Equal(t, "the policy after a repeated grant", withGrant(t, p, "", "h0.test", false), p)
	_, _, err := p.WithGrant("", policy.Grant{Pattern: "more.test"})
	assert.Contains(t, "error", assert.Message(err), "100 grants")
}

func TestGrantIsOfferedOnlyWhereItCures(t *testing.T) {
	p := load(t, grantPolicy)
	for _, c := range []struct{ method, url, want string }{
		{"GET", "https://new.test/", "fetchgate allow new.test"},
		{"POST", "https://new.test/", "fetchgate allow --write new.test"},
		{"POST", "https://read.test/", "fetchgate allow --write read.test"},
		{"GET", "https://docs.test/other", "fetchgate allow docs.test"},
		{"GET", "https://port.test/", "fetchgate allow port.test"},
		{"GET", "https://--write/", "fetchgate allow -- --write"},
		{"GET", "https://new.test:8443/", ""},
		{"GET", "http://new.test/", ""},
		{"GET", "https://bad.test/", ""},
		{"GET", "https://tested.test/", ""},
		{"POST", "https://a.inner.test/", ""},
		{"POST", "https://a.news.test/", ""},
		{"POST", "https://git.hub.test/", ""},
		{"TRACE", "https://key.test/", ""},
		{"POST", "https://api.anthropic.com/v1/messages", ""},
	} {
		q := questionFor(t, "", c.method, c.url)
		got := ""
		if g, found := p.GrantFor(q, reasonFor(p, q)); found {
			got = g.Command()
		}
		assert.Equal(t, c.method+" "+c.url, got, c.want)
	}
	assert.Equal(t, "a wildcard", policy.Grant{Pattern: "*.a.test"}.Command(), "fetchgate allow '*.a.test'")
}

func TestURLForAGrantIsToldItsHost(t *testing.T) {
	_, err := policy.ParseGrant("https://Docs.example/page?q=1", true)
	assert.Equal(t, "the hint", hint.Of(err), "give only the host: fetchgate allow --write docs.example")
}
