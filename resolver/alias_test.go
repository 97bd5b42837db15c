package resolver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestAnswerHasTheAliasesOfBothFamilies(t *testing.T) {
	s := serve(t, script{
		"a.test. A":    "a.test. 60 CNAME Four.test.|four.test. 60 A 127.0.0.1|other.test. 60 CNAME stray.test.",
		"a.test. AAAA": "a.test. 60 CNAME six.test.|six.test. 60 AAAA ::1",
	}.handle)
	r := patient(t, s)
	for range 2 {
		answer, err := r.Answer(t.Context(), admit(t, "a.test"))
		assert.Must(t, err)
		assert.Equal(t, "aliases", fmt.Sprint(answer.Aliases), "[four.test six.test]")
	}
	s.expectQueries(t, 2)
}

func TestHugeAliasesAreNotCached(t *testing.T) {
	chain := script{}
	name := "a.test."
	for i := range maxHops {
		next := fmt.Sprintf("%sn%d.test.", strings.Repeat(strings.Repeat("x", 60)+".", 3), i)
		chain[name] = name + " 60 CNAME " + next
		name = next
	}
	chain[name] = name + " 60 A 127.0.0.1|" + zone
	r := patient(t, serve(t, chain.handle))
	expect(t, r, "127.0.0.1")
	assert.Equal(t, "cached names", r.cache.order.Len(), 0)
}
