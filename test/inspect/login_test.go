package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func wantNoToken(t *testing.T, what, text string) {
	t.Helper()
	for role, token := range tokens {
		assert.Lacks(t, what, text, token, strings.TrimPrefix(rig.Basic(role, token), "Basic "))
	}
}

func TestWrongLoginsGet407(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected)+roles("", ""))
	scout := tokens["scout"]
	logins := []string{
		"", "Basic", "Basic !", "Bearer " + scout, strings.Replace(rig.Basic("scout", scout), "Basic", "Digest", 1),
		rig.Basic("scout", ""), rig.Basic("", ""), rig.Basic("", scout), rig.Basic(scout, ""), rig.Basic(scout, "scout"), rig.Basic("Scout", scout),
		rig.Basic("scout", scout[1:]), rig.Basic("scout", scout+"x"), rig.Basic("factory", scout),
	}
	for _, login := range logins {
		c := p.Dial(t)
		for _, head := range []string{connect(p), plainGet(p, "/")} {
			c.Send(t, strings.TrimSuffix(head, "\r\n")+"Proxy-Authorization: "+login+"\r\n\r\n")
			reply := c.Reply(t)
			wantRefusal(t, reply, 407, "auth_required")
			assert.Contains(t, "Proxy-Authenticate", reply.Header.Get("Proxy-Authenticate"), "Basic realm=")
		}
	}
	c := p.Dial(t)
	c.Send(t, rig.Connect("127.1:443")) // a stranger learns nothing else
	wantRefusal(t, c.Reply(t), 407, "auth_required")
	assert.Equal(t, "DNS queries", len(s.DNS.Queries()), 0)

	c.Send(t, plainGet(p.As("scout"), "/"))
	assert.Equal(t, "page", c.Reply(t).Body, rig.Greeting)
	c.Send(t, plainGet(p, "/")) // a login is for one request
	wantRefusal(t, c.Reply(t), 407, "auth_required")
	c.Send(t, strings.Replace(connect(p.As("factory")), "Basic", "basic", 1))
	c.WantEstablished(t)

	assert.Equal(t, "refusals", count(p.Stop(t), "connect deny auth_required"), len(logins)+1)
	assert.Equal(t, "at the origin", seen(s), "GET /")
	wantNoToken(t, "output", p.Stdout()+p.Stderr())
}

func TestTokensReachNoOriginOrLog(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, inspected)+roles("", "")).As("scout")
	assert.Equal(t, "page", p.Ask(t, plainGet(p, "/")).Body, rig.Greeting)
	for _, proto := range []rig.Protocol{rig.HTTP1, rig.HTTP2} {
		openSession(t, p, proto).wantPage(t, request{header: []string{strings.TrimSpace(p.LoginLine())}})
	}
	assert.Equal(t, "status", p.Ask(t, p.LoginLine()+"\r\n").Code, 400)
	assert.Equal(t, "status", p.Ask(t, "CONNECT scout:"+tokens["scout"]+"@"+s.Authority()+" HTTP/1.1\r\n"+p.LoginLine()+"\r\n").Code, 400)
	for _, r := range s.Origin.Requests() {
		wantNoToken(t, "the origin's request", fmt.Sprint(r.Header))
	}
	p.Stop(t)
	wantNoToken(t, "output", p.Stdout()+p.Stderr())
}

func TestEachRoleHasItsOwnEntries(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, readOnly)+roles("allow: [scouts.test]", "allow: ["+entry(s, "methods: [POST]")+"]"))
	openSession(t, p.As("factory"), rig.HTTP1).wantPage(t, request{method: "POST", path: "/factory"})
	// Only the CONNECT logs in.
	asFactory := request{method: "POST", header: []string{strings.TrimSpace(p.As("factory").LoginLine())}}
	wantRefusal(t, openSession(t, p.As("scout"), rig.HTTP1).ask(t, asFactory), 403, badMethod)
	assert.Equal(t, "at the origin", seen(s), "POST /factory")

	for role, reason := range map[string]string{"scout": "unresolvable", "factory": "not_allowlisted"} {
		assert.Contains(t, role, p.Ask(t, strings.ReplaceAll(connect(p.As(role)), s.Authority(), "scouts.test:443")).Status, reason)
		assert.Equal(t, "role", p.Await(t, "connect deny "+reason).Role, role)
	}
}

func TestServeNeedsEveryToken(t *testing.T) {
	t.Parallel()
	o := rig.Options{Policy: "version: 1\n" + roles("", "")}
	for _, factory := range []string{"OTHER=1", "FACTORY_TOKEN=", "FACTORY_TOKEN= \n"} {
		o.Env = []string{"SCOUT_TOKEN=" + tokens["scout"], factory}
		got := rig.Run(t, o.ServeCmd(t))
		assert.Equal(t, "exit status", got.Code, 2)
		assert.Contains(t, "error", got.Stderr, "factory", "FACTORY_TOKEN")
		wantNoToken(t, "error", got.Stderr)
	}
}
