package serve

import (
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const denyTracker = "deny: ['*.tracker.test']\n"

// aliasSite returns a site whose name leads through a name under tracker.test, in the
// middle of its chain.
func aliasSite(t *testing.T) *rig.Site {
	t.Helper()
	s := rig.TLSSite(t, rig.Echo)
	s.DNS.SetAnswer(rig.Host, rig.Answer{CNAME: "_Edge.Tracker.test", TTL: 300})
	s.DNS.SetAnswer("_edge.tracker.test", rig.Answer{CNAME: "end.test", TTL: 300})
	s.DNS.SetAnswer("end.test", rig.Answer{Addrs: []string{"127.0.0.1", "::ffff:127.0.0.1"}, TTL: 300})
	return s
}

func TestReloadJudgesTheAliasesOfTunnelsAndOfTheCache(t *testing.T) {
	t.Parallel()
	s := aliasSite(t)
	p := s.Serve(t)
	open := rig.OpenTLS(t, p, s)
	p.Reload(t, s.Policy()+"deny: [tracker.test, other.test]\n", rig.Reloaded)
	rig.WantEcho(t, open)
	queries := len(s.DNS.Queries())

	p.Reload(t, s.Policy()+denyTracker, rig.Reloaded)
	open.Rest(t)
	p.Await(t, "close revoked")
	reply := p.Ask(t, rig.Connect(s.Authority()))
	rig.WantRefusal(t, reply, 403, "denylisted")
	assert.Lacks(t, "what the client is told", reply.Body, "tracker")
	assert.Equal(t, "queries", len(s.DNS.Queries()), queries)
	refused := p.Await(t, "connect deny denylisted")
	assert.Equal(t, "rule", refused.Rule, p.PolicyFile+":4")
	assert.Contains(t, "detail", refused.Detail, "_edge.tracker.test", refused.Rule)

	log := rig.WriteFile(t, "audit.jsonl", p.Stdout())
	replayed := rig.Fetchgate(t, "audit", log, "--replay", p.PolicyFile, "--format", "json")
	assert.Contains(t, "the replay", compact(replayed.Stdout), `"now_allowed":0`)
}

// Under a wildcard, an inspected tunnel gets its answer from its first request.
func TestReloadJudgesTheAliasesOfALateLookup(t *testing.T) {
	t.Parallel()
	s := aliasSite(t)
	s.StartOrigin(t, s.ServerConfig(t), nil)
	o := s.Options()
	o.Policy = "version: 1\nallow:\n" + s.Entry("'*.test'")
	o.CADir = rig.NewCADir(t)
	p := rig.Serve(t, o)
	get := func() (*rig.Conn, rig.Reply) {
		config := p.ClientConfig(t, rig.HTTP1)
		config.ServerName = rig.Host
		c := p.Tunnel(t, s.Authority()).TLS(t, config)
		c.Send(t, "GET / HTTP/1.1\r\nHost: "+s.Authority()+"\r\n\r\n")
		return c, c.Reply(t)
	}
	open, reply := get()
	assert.Equal(t, "page", reply.Body, rig.Greeting)

	p.Reload(t, o.Policy+denyTracker, rig.Reloaded)
	open.Rest(t)
	_, reply = get()
	rig.WantRefusal(t, reply, 403, "denylisted")
	assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), 1)
}

func TestCheckAndBacklogJudgeAliases(t *testing.T) {
	t.Parallel()
	s := aliasSite(t)
	s.DNS.SetAnswer("dangling.test", rig.Answer{CNAME: "gone.tracker.test"})
	policy := rig.WriteFile(t, "policy.yml", "version: 1\nallow: ['*.test']\n"+denyTracker)
	sources := rig.WriteFile(t, "sources.yml", "sources: [{url: 'https://origin.test/'}, {url: 'https://dangling.test/'}]")
	for host, alias := range map[string]string{rig.Host: "_edge.tracker.test", "dangling.test": "gone.tracker.test"} {
		detail := fmt.Sprintf("%s is an alias (CNAME) of %s, which matches the deny entry at %s:3", host, alias, policy)
		checked := rig.Fetchgate(t, "check", "--dns", s.DNS.Addr, "--policy", policy, host)
		assert.Contains(t, "check", checked.Stdout, "deny denylisted", detail)

		site := rig.NewWireSite(t, rig.Idea(rig.Story(1), "https://"+host+"/a"))
		built := buildBacklog(t, site, "--dns", s.DNS.Addr, "--policy", policy, "--sources", sources, "--strict")
		assert.Equal(t, "build-backlog's status", built.Code, 1)
		assert.Contains(t, "build-backlog", built.Stderr, "denylisted", alias)
	}
}
