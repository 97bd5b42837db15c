package links

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func (s *web) hashOf(url string) string {
	sum := sha256.Sum256([]byte(s.expand(url)))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

func TestRecords(t *testing.T) {
	const story = home + "/item?id=known-query"
	site := pages{
		"/":                    anchors(story, story+"#again", "/other"),
		"/item?id=known-query": anchors(elsewhere + "/far"),
	}
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, anyHost(2), site.serve).agent(w, "")
		a.wantAdmitted(home+"/", story, elsewhere+"/far")
		a.wantNotLinked(home + "/item?id=made-up-query")

		requests := a.stopAndList("request")
		teacher := ""
		for distance, r := range requests[:3] {
			if r.Distance == nil {
				t.Fatalf("%s has no distance", r.Path)
			}
			assert.Equal(t, "distance", *r.Distance, distance)
			assert.Equal(t, "linked_from", r.LinkedFrom, teacher)
			assert.Equal(t, "pinned", r.Pinned, a.expand("127.0.0.1:PORT"))
			teacher = r.ID
		}
		assert.Equal(t, "a refusal's distance", requests[3].Distance, nil)
		assert.Contains(t, "detail", requests[3].Detail, "another query")

		events := a.stopAndList("links")
		assert.Equal(t, "links events", len(events), 2)
		assert.Equal(t, "id", events[0].ID, requests[0].ID)
		assert.Equal(t, "hashes", fmt.Sprint(events[0].Links),
			fmt.Sprint([]string{a.hashOf(story), a.hashOf(home + "/other")}))
		assert.Lacks(t, "the output", a.Stdout()+a.Stderr(), "known-query", "made-up-query")
	})
}

func TestOnlyTheOperatorIsToldOfANearlyKnownURL(t *testing.T) {
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		site := pages{"/": anchors("/2031/longest-tail", "/faq")}
		a := serve(t, anyHost(1), site.serve).agent(w, "")
		a.wantAdmitted(home + "/")
		reply := a.wantRefused(request{url: home + "/2031/longest_tail"}, 403, notLinked)
		assert.Lacks(t, "the refusal", fmt.Sprint(reply), "longest-tail", "nearly")
		assert.Contains(t, "the refusal", reply.Body, "exactly as they are written")
		a.wantNotLinked(home + "/rss")

		requests := a.stopAndList("request")
		assert.Contains(t, "detail", requests[1].Detail,
			a.expand("nearly "+home+"/2031/longest-tail"))
		assert.Lacks(t, "an unrelated URL's detail", requests[2].Detail, "nearly")
	})
}
