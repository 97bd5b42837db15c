package links

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const twoRoles = "roles:\n  scout: {token_env: SCOUT_TOKEN}\n" +
	"  factory: {token_env: FACTORY_TOKEN, start: [" + elsewhere + "/own]}\n"

func TestEachRoleHasItsOwnMemory(t *testing.T) {
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		s := serve(t, anyHost(1)+twoRoles, chain.serve)
		scout := s.agent(w, "scout")
		factory := s.agent(w, "factory")
		scout.wantAdmitted(home+"/", home+"/1")
		scout.wantNotLinked(elsewhere + "/own")
		factory.wantNotLinked(home + "/1")
		factory.wantAdmitted(elsewhere + "/own")
		s.agent(rig.HTTP1, "scout").wantAdmitted(home + "/1")
	})
}

func TestFetchesLimit(t *testing.T) {
	for limits, count := range map[string]int{"limits: {fetches: 3/h}\n": 3, "": 200} {
		eachWay(t, func(t *testing.T, w rig.Protocol) {
			policy := anyHost(1) + "  - {host: b.test, HERE, inspect: true}\n" + limits + twoRoles
			s := serve(t, policy, chain.serve)
			scout := s.agent(w, "scout")
			// Neither a refusal nor another entry's request counts.
			scout.wantNotLinked(home + "/made-up")
			scout.wantAdmitted(elsewhere + "/any")
			for range count {
				scout.wantAdmitted(home + "/")
			}
			s.reload(policy + "# changed\n")
			queries := len(s.site.DNS.Queries())
			reply := s.agent(w, "scout").wantRefused(request{url: home + "/"}, 429, "limit_exceeded")
			// No fetch is given back before the first is an hour old.
			wait, err := strconv.Atoi(reply.Header.Get("Retry-After"))
			assert.Must(t, err)
			assert.Equal(t, "Retry-After is nearly an hour", wait > 3000, true)
			assert.Equal(t, "DNS queries", len(s.site.DNS.Queries()), queries)
			scout.wantAdmitted(elsewhere + "/any")
			s.agent(w, "factory").wantAdmitted(home + "/")
		})
	}
}

func TestOldestLinksGoFirstAndStartURLsNever(t *testing.T) {
	const lists = 22 // of 5,000 links each, which is more than a role remembers
	var starts []string
	for i := range lists {
		starts = append(starts, fmt.Sprintf("%s/%d/", home, i))
	}
	policy := strings.Replace(anyHost(1), home+"/", strings.Join(starts, ", "), 1)
	a := serve(t, policy, func(w http.ResponseWriter, r *http.Request) {
		var page strings.Builder
		for i := 0; i < 5000 && strings.HasSuffix(r.URL.Path, "/"); i++ {
			page.WriteString(anchors(fmt.Sprint(r.URL.Path, i)))
		}
		_, _ = io.WriteString(w, page.String())
	}).agent(rig.HTTP1, "")
	a.wantAdmitted(starts...)
	a.wantNotLinked(starts[0]+"0", starts[1]+"4999")
	a.wantAdmitted(starts[2]+"0", starts[lists-1]+"4999", starts[0], starts[0]+"0")
}

func TestReloadKeepsWhatRemainingStartURLsLedTo(t *testing.T) {
	site := pages{"/": anchors("/1"), "/gone": anchors("/g1"), "/g1": anchors("/g2")}
	both := strings.Replace(anyHost(2), "start: [", "start: ["+home+"/gone, ", 1)
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, both, site.serve).agent(w, "")
		a.wantAdmitted(home+"/", home+"/gone", home+"/g1", home+"/g2")
		a.reload(anyHost(2))
		a.wantAdmitted(home + "/1")
		a.wantNotLinked(home+"/gone", home+"/g1", home+"/g2")
		a.reload(anyHost(0))
		a.wantNotLinked(home + "/1")
		a.reload(both)
		a.wantNotLinked(home + "/g1")
		a.wantAdmitted(home+"/1", home+"/gone", home+"/g1")
	})
}
