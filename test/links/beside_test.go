package links

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestLinksBesideOtherEntriesAndASecret(t *testing.T) {
	const policy = "version: 1\nstart: [" + home + "/]\nsecrets: {KEY: a.test}\nallow:\n" +
		"  - {host: a.test, HERE, links: 1}\n" +
		"  - {host: a.test, HERE, api: graphql, permit: [createIssue]}\n" +
		"  - {host: a.test, HERE, methods: [GET], paths: [/search]}\n"
	site := pages{"/": anchors("/story/1") + secretValue, "/search?q=a": anchors("/found")}
	login := http.Header{"Authorization": {"Bearer fetchgate-placeholder-KEY"}}
	mutation := func(name string) request {
		header := login.Clone()
		header.Set("Content-Type", "application/json")
		body := `{"query":"mutation { ` + name + ` { id } }"}`
		return request{method: "POST", url: home + "/graphql", header: header, body: body}
	}
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, policy, site.serve).agent(w, "")
		front := a.send(request{url: home + "/", header: login})
		assert.Contains(t, "the page", front.Body, "/story/1")
		assert.Lacks(t, "the page", front.Body, secretValue)
		assert.Equal(t, "a link's login", a.lastAtOrigin().Header.Get("Authorization"), "")
		a.wantAdmitted(home + "/story/1")
		near := a.wantRefused(request{url: home + "/story/2"}, 403, notLinked)
		assert.Lacks(t, "the refusal", near.Body, "/story/1")

		assert.Equal(t, "a permitted call", a.send(mutation("createIssue")).Code, 200)
		assert.Equal(t, "its login", a.lastAtOrigin().Header.Get("Authorization"),
			"Bearer "+secretValue)
		a.wantRefused(mutation("deleteIssue"), 403, "operation_not_allowed")
		byGet := request{url: home + "/graphql?query=mutation%7BdeleteIssue%7Bid%7D%7D"}
		assert.Equal(t, "a mutation by GET", a.send(byGet).Code, 403)

		// The agent chooses this request, so its answer must not teach.
		a.wantAdmitted(home + "/search?q=a")
		a.wantNotLinked(home + "/found")
	})
}

func TestReportMode(t *testing.T) {
	site := pages{"/": anchors("/story/1"), "/story/2": anchors("/taught")}
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		policy := anyHost(1) + "  - {host: b.test, HERE, links: 1}\n" +
			"mode: report\nsecrets: {KEY: b.test}\n"
		a := serve(t, policy, site.serve).agent(w, "")
		a.wantAdmitted(home+"/", home+"/story/1", home+"/story/2", home+"/taught")
		a.wantNotLinked(elsewhere + "/on-a-secrets-host")

		records := a.stopAndList("request")
		var got []string
		for _, r := range records {
			got = append(got, r.Decision+":"+r.WouldDeny)
		}
		assert.Equal(t, "decisions", fmt.Sprint(got),
			"[allow: allow: allow:not_linked allow:not_linked deny:]")
		assert.Contains(t, "detail", records[2].Detail, a.expand("nearly "+home+"/story/1"))
		assert.Equal(t, "links events", len(a.stopAndList("links")), 1)
	})
}
