package audit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	pushPath = "/a/b.git/git-receive-pack"

	wasRefused  = `"decision":"deny","reason":"operation_not_allowed"`
	wasReported = `"decision":"allow","would_deny":"operation_not_allowed"`
	wasAllowed  = `"decision":"allow"`
)

// post returns the record of a POST by the role bot.
func post(outcome, path string, operations ...string) string {
	list, _ := json.Marshal(operations) // Strings always encode.
	const fields = `%s,"role":"bot","host":"a.test","port":443,"method":"POST","path":%q,"operations":%s`
	return logLine(1, "op", "request", fmt.Sprintf(fields, outcome, path, list))
}

func manyOperations() (operations []string) {
	for i := range 100 {
		operations = append(operations, fmt.Sprint("m", i%2))
	}
	return operations
}

func TestRefusedOperationsAreInTheFirstSection(t *testing.T) {
	log := unlistedFor("bot", "x.test") +
		post(wasRefused+`,"detail":"it needs main"`, pushPath, "refs/heads/main") +
		post(wasRefused+`,"detail":"the push deletes \u001b[2J"`, pushPath) +
		post(wasReported, "/graphql", "mergePullRequest")
	inPage := []string{
		"refused operations", "POST " + pushPath + ": it needs main", "the push deletes", "Denied",
		"x.test", "Would be denied", "it asked for mergePullRequest", "hint for operation_not_allowed",
	}
	for format, order := range map[string][]string{
		"table":    inPage,
		"markdown": inPage,
		"json":     {"it needs main", `"operations":["refs/heads/main"]`, "deletes", "x.test"},
	} {
		rest := auditOf(t, log, 0, "--format", format).Stdout
		assert.Equal(t, "an escape is printed", strings.Contains(rest, "\x1b"), false)
		for _, text := range order {
			assert.Contains(t, format, rest, text)
			_, rest, _ = strings.Cut(rest, text)
		}
	}
}

func TestOperationsAreExplained(t *testing.T) {
	for outcome, code := range map[string]int{wasRefused: 1, wasReported: 1, wasAllowed: 0} {
		log := post(outcome, "/graphql", "one", "two")
		auditOf(t, log, code, "--fail-on", "operation_not_allowed")
		story := squeezed(auditOf(t, log, 0, "--id", "op").Stdout)
		assert.Contains(t, "story", story, "operations one, two")
		asJSON := auditOf(t, log, 0, "--id", "op", "--format", "json").Stdout
		assert.Contains(t, "JSON", asJSON, `"operations":["one","two"]`)
	}
}

func TestSuggestionOfPermits(t *testing.T) {
	log := post(wasRefused, pushPath, "refs/heads/m\u0430in", `refs/heads/"},#`) +
		post(wasReported, "/graphql", "two", "one") +
		post(wasRefused, "/v1/messages", "web_search_20250305") +
		post(wasAllowed, "/graphql", "granted") +
		unlistedFor("", "a.test") + unlistedFor("bot", "a.test")
	suggestion := auditOf(t, log, 0, "--suggest").Stdout
	assert.Contains(t, "suggestion", suggestion, "what the agent asked for", "undo one with api: 2",
		`{host: "a.test", api: graphql, paths: ["/graphql"], permit: ["one", "two"]}`, `m\u0430in`)

	edited := rig.WriteFile(t, "p.yml", suggestion)
	assert.Contains(t, "replay", auditOf(t, log, 1, "--replay", edited, "--reason",
		"operation_not_allowed").Stdout, "3 would now be allowed")
	others := post(wasRefused, pushPath, "refs/heads/main") +
		post(wasRefused, "/c/d.git/git-receive-pack", "refs/heads/m\u0430in") +
		strings.Replace(post(wasRefused, "/graphql", "one"), `"bot"`, `""`, 1)
	assert.Contains(t, "others", auditOf(t, others, 0, "--replay", edited).Stdout, "Of 3 decisions")
}

func TestSuggestionOffersOnlyExactPermits(t *testing.T) {
	long := strings.Repeat("a", 250)
	for name, log := range map[string]string{
		"no operations":  post(wasRefused, "/graphql"),
		"star":           post(wasRefused, pushPath, "refs/heads/ok", "refs/heads/********"),
		"space":          post(wasRefused, "/graphql", "a b"),
		"line break":     post(wasRefused, "/graphql", "a\nb"),
		"lost byte":      post(wasRefused, pushPath, "refs/heads/\ufffd"),
		"empty":          post(wasRefused, "/graphql", ""),
		"short ref":      post(wasRefused, pushPath, "main"),
		"long name":      post(wasRefused, "/graphql", long+"0123456789"),
		"long list":      post(wasRefused, "/graphql", long+"1", long+"2"),
		"shortened list": post(wasRefused, "/graphql", manyOperations()...),
		"no route":       post(wasRefused, "/other", "a"),
		"unclear path":   post(wasRefused, "/a/../graphql", "a"),
	} {
		assert.Contains(t, name, auditOf(t, log, 0, "--suggest").Stdout, "allow: []", "to offer: 1")
	}
}

func TestReplayJudgesOperations(t *testing.T) {
	withAPI := rig.WriteFile(t, "api.yml",
		"version: 1\nallow: [{host: a.test, api: graphql, permit: [m*]}]\n")
	without := rig.WriteFile(t, "plain.yml", "version: 1\nallow: [{host: a.test, methods: [POST]}]\n")
	type totals struct {
		Skipped    int `json:"skipped"`
		NowDenied  int `json:"now_denied"`
		NowAllowed int `json:"now_allowed"`
		Bodies     int `json:"bodies_unchecked"`
	}
	const path = "/graphql"
	unknown := totals{Skipped: 1, Bodies: 1}
	for name, c := range map[string]struct {
		policy, log string
		want        totals
	}{
		"permit removed": {withAPI, post(wasAllowed, path, "m1", "other"), totals{NowDenied: 1}},
		"permit kept":    {withAPI, post(wasAllowed, path, "m1"), totals{}},
		"permit added":   {withAPI, post(wasRefused, path, "m1"), totals{NowAllowed: 1}},
		"report mode":    {withAPI, post(wasReported, path, "m1"), totals{NowAllowed: 1}},
		"still refused":  {withAPI, post(wasRefused, path, "other"), totals{}},
		"no route":       {withAPI, post(wasAllowed, "/other"), totals{NowDenied: 1}},
		"maybe unread":   {withAPI, post(wasAllowed, path), totals{Bodies: 1}},
		"bad body":       {withAPI, post(wasRefused, path), unknown},
		"shortened list": {withAPI, post(wasRefused, path, manyOperations()...), unknown},
		"api removed":    {without, post(wasRefused, path), totals{NowAllowed: 1}},
	} {
		code := c.want.NowDenied + c.want.NowAllowed
		var got totals
		text := auditOf(t, c.log, code, "--replay", c.policy, "--format", "json").Stdout
		assert.Must(t, json.Unmarshal([]byte(text), &got))
		assert.Equal(t, name, got, c.want)
	}
	text := auditOf(t, post(wasRefused, path), 0, "--replay", withAPI).Stdout
	assert.Contains(t, "replay", text, "bodies were left out of 1 decisions")
}
