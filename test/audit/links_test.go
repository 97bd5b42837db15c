package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	atSite      = `"role":"bot","host":"a.test","port":443`
	wasUnlinked = `"decision":"deny","reason":"not_linked"`
	wouldUnlink = `"decision":"allow","would_deny":"not_linked"`
)

// fetch returns the record of a GET of /id by the role bot.
func fetch(id, fields string) string {
	return logLine(1, id, "request", atSite+`,"method":"GET","path":"/`+id+`",`+fields)
}

func linked(id, from string, distance int) string {
	return fetch(id, fmt.Sprintf(`%s,"distance":%d,"linked_from":%q`, wasAllowed, distance, from))
}

var walk = []string{
	linked("news", "", 0),
	logLine(1, "news", "links", atSite+`,"path":"/news","distance":0,"links":["h1","h2"]`),
	logLine(1, "news", "close", atSite+`,"path":"/news","status":200,"tunnel":"t"`),
	linked("short", "news", 1),
	linked("story", "short", 1),
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.Contains(t, "the rest of the output", text, part)
		_, text, _ = strings.Cut(text, part)
	}
}

func TestLinksEventIsNoDecision(t *testing.T) {
	log := strings.Join(walk, "")
	got := auditOf(t, log, 0, "--fail-on", "any", "--format", "json").Stdout
	assert.Contains(t, "totals", got, `"records": 5`, `"allowed": 3`, `"errors": 0`, `"unreadable": 0`)
	assert.Contains(t, "story", squeezed(auditOf(t, log, 0, "--id", "news").Stdout),
		"outcome 2 learnt", "may now ask for the links")
}

func TestPagesReadAreListed(t *testing.T) {
	log := strings.Join(walk, "") + linked(`\u001b[2J`, "news", 1) +
		fetch("far", wasUnlinked+`,"distance":2`) + fetch("plain", wasAllowed)
	for format, first := range map[string]string{
		"table":    "1 0 200 2 bot news https://a.test/news",
		"markdown": "| 1 | 0 | 200 | 2 |",
		"json":     `/news","role":"bot","count":1,"distance":0,"status":200,"links":2`,
	} {
		got := squeezed(auditOf(t, log, 0, "--format", format).Stdout)
		wantInOrder(t, got, first, "a.test/short", "a.test/story")
		for _, absent := range []string{"\x1b", "a.test/far", "a.test/plain"} {
			assert.Equal(t, format+" has "+absent, strings.Contains(got, absent), false)
		}
	}
}

func TestPagesReadAreBounded(t *testing.T) {
	var log strings.Builder
	for i := range 3000 {
		log.WriteString(linked(fmt.Sprint("p", i), "", 0))
	}
	assert.Contains(t, "table", auditOf(t, log.String(), 0).Stdout, "2950 more fetches")
	got := auditOf(t, log.String(), 0, "--format", "json").Stdout
	assert.Contains(t, "total", got, `"pages_read": 3000`)
	assert.Equal(t, "at most 1,000 pages", strings.Count(got, `"url"`) <= 1000, true)
}

func TestNotLinkedIsInTheFirstSection(t *testing.T) {
	log := unlistedFor("bot", "x.test") +
		fetch("story2", wasUnlinked+`,"detail":"it is nearly https://a.test/story"`) +
		fetch("typo", wouldUnlink+`,"detail":"no page links to it"`) +
		fetch("way", wouldUnlink+`,"distance":2`)
	for _, format := range []string{"table", "markdown"} {
		wantInOrder(t, auditOf(t, log, 1, "--fail-on", "not_linked", "--format", format).Stdout,
			"URLs that were not linked", "GET /story2: it is nearly", "Denied", "x.test",
			"Would be denied", "no page links to it", "is 2 links from", "hint for not_linked")
	}
	auditOf(t, strings.Join(walk, ""), 0, "--fail-on", "not_linked")
}

func TestTrailLeadsBackToTheStart(t *testing.T) {
	backwards := slices.Clone(walk)
	slices.Reverse(backwards)
	for _, lines := range [][]string{walk, backwards} {
		log := strings.Join(lines, "")
		wantInOrder(t, squeezed(auditOf(t, log, 0, "--id", "story").Stdout),
			"trail https://a.test/story (distance 1", "redirect from https://a.test/short",
			"linked from https://a.test/news (start URL, id news)")
		assert.Contains(t, "JSON", auditOf(t, log, 0, "--id", "story", "--format", "json").Stdout,
			`{"id":"news","url":"https://a.test/news","distance":0}]`)
	}
	assert.Contains(t, "a cut log", auditOf(t, walk[4], 0, "--id", "story").Stdout,
		"short, which is not in this log")

	loop := auditOf(t, linked("a", "b", 1)+linked("b", "a", 1), 0, "--id", "a").Stdout
	assert.Equal(t, "steps of a loop", strings.Count(loop, "(distance"), 66)
}

func TestTrailKeepsOnlyRecentAndNeededSteps(t *testing.T) {
	var others strings.Builder
	for i := range 40_000 {
		others.WriteString(linked(fmt.Sprint("p", i), "", 0))
	}
	log := strings.Join(walk, "") + others.String() + linked("late", "news", 1)
	assert.Contains(t, "early", auditOf(t, log, 0, "--id", "story").Stdout, "start URL, id news")
	assert.Contains(t, "late", auditOf(t, log, 0, "--id", "late").Stdout, "too far back")
}

func TestReplayJudgesDistances(t *testing.T) {
	reach := func(n int) string {
		return rig.WriteFile(t, "p.yml", fmt.Sprintf("version: 1\nallow: [{host: a.test, links: %d}]\n", n))
	}
	without := rig.WriteFile(t, "plain.yml", "version: 1\nallow: [a.test]\n")
	type totals struct {
		Replayed   int `json:"replayed"`
		Skipped    int `json:"skipped"`
		NowDenied  int `json:"now_denied"`
		NowAllowed int `json:"now_allowed"`
		Links      int `json:"links_unchecked"`
	}
	whole := strings.Join(walk, "")
	far := fetch("far", wasUnlinked+`,"distance":2`)
	unknown := fetch("x", wasUnlinked)
	tunnel := atSite + "," + wasAllowed
	opaque := logLine(1, "t", "connect", tunnel+`,"resolved":["8.8.8.8"]`)
	proposal := logLine(1, "p", "proposal", atSite+","+wasUnlinked)
	for name, c := range map[string]struct {
		policy, log string
		want        totals
	}{
		"same":          {reach(1), whole + far, totals{Replayed: 4}},
		"lowered":       {reach(0), whole, totals{Replayed: 3, NowDenied: 2}},
		"raised":        {reach(2), far, totals{Replayed: 1, NowAllowed: 1}},
		"unknown URL":   {reach(2), unknown, totals{Skipped: 1, Links: 1}},
		"links added":   {reach(1), fetch("x", wasAllowed), totals{Replayed: 1, Links: 1}},
		"links removed": {without, unknown, totals{Replayed: 1, NowAllowed: 1}},
		"opaque tunnel": {reach(1), opaque, totals{Replayed: 1, Links: 1}},
		"links tunnel":  {reach(1), logLine(1, "t", "connect", tunnel), totals{Replayed: 1}},
		"proposal":      {without, proposal, totals{Skipped: 1}},
	} {
		code := min(c.want.NowDenied+c.want.NowAllowed, 1)
		var got totals
		text := auditOf(t, c.log, code, "--replay", c.policy, "--format", "json").Stdout
		assert.Must(t, json.Unmarshal([]byte(text), &got))
		assert.Equal(t, name, got, c.want)
	}
	assert.Contains(t, "replay", auditOf(t, whole+unknown, 0, "--replay", reach(1)).Stdout,
		"linked was left out of 1 decisions", "changes to the start URLs were left out")
}

func TestSuggestionDoesNotUndoLinks(t *testing.T) {
	otherPath := fetch("other", `"decision":"deny","reason":"path_not_allowed"`)
	log := walk[0] + otherPath + unlistedFor("", "a.test")
	assert.Contains(t, "suggestion", auditOf(t, log, 0, "--suggest").Stdout,
		"allow: []", "undo one with links: 2", "This log uses links")

	log = fetch("x", wasUnlinked) + fetch("y", wouldUnlink)
	assert.Contains(t, "not_linked", auditOf(t, log, 0, "--suggest").Stdout,
		"allow: []", "were not linked: 2")
	assert.Contains(t, "another role", auditOf(t, log+unlistedFor("ci", "a.test"), 0, "--suggest").Stdout,
		`- "a.test"`)
}
