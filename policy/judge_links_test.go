package policy_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestLinksMistakes(t *testing.T) {
	entry := func(keys string) string { return "allow:\n- {host: a.example,\n  " + keys + "}" }
	start := func(item string) string { return "start:\n- https://a.example/\n- " + item }
	for text, want := range map[string]string{
		entry("links: 6"):                       "not a number of links",
		entry("links: -1"):                      "not a number of links",
		entry("links: true"):                    "not a number of links",
		entry("links: 1.5"):                     "not a number of links",
		entry("links: "):                        "links must be a single value",
		entry("links: [1]"):                     "links must be a single value",
		entry("links: 1, api: git"):             "both api and links",
		entry("links: 1, methods: [GET, POST]"): "only GET and HEAD",
		entry("user_agent: a"):                  "user_agent needs links",
		entry(`links: 1, user_agent: "a\nb"`):   "one line of plain ASCII",
		entry(`links: 1, user_agent: é`):        "one line of plain ASCII",
		entry(`links: 1, user_agent: ""`):       "user_agent must be a single value",

		entry("links: 1, user_agent: " + strings.Repeat("a", 257)): "at most 256",
		start("https://a.example/" + strings.Repeat("a", 4096)):    "at most 4 KiB",

		start("a.example/news"):           "whole https URL",
		start("ftp://a.example/"):         "whole https URL",
		start("https://me:pw@a.example/"): "without a user",
		start("https://a..example/"):      "always refused",
		start("{}"):                       "{backlog: FILE}",
		start("{backlogs: s.yml}"):        "backlogs",
		start("{backlog: s.yml}"):         "no list named backlog",
		"limits:\n\n  fetches: 40":        "40",
		"limits:\n\n  fetches: 0/h":       "0/h",
	} {
		_, err := loadFiles(t, "version: 1\n"+text, "items: []\n")
		assert.Contains(t, text, assert.Message(err), "p.yml:4: ", want, "\nhint: ")
	}
	_, err := loadFiles(t, "version: 1\n"+start("{backlog: none.yml}"), "")
	assert.Contains(t, "a missing backlog", assert.Message(err), "p.yml:4: ", "none.yml")
}

func TestLinksAdmitsByDistance(t *testing.T) {
	p := load(t, "allow:\n- {host: a.example, links: 1, user_agent: Reader/2}\n"+
		"- {host: a.example, links: 2, paths: [/deep/**], methods: [get]}\n")
	at := func(distance int) *policy.Content {
		return &policy.Content{Linked: true, Distance: distance}
	}
	for _, tt := range []struct {
		method, path    string
		content         *policy.Content
		want, userAgent string
	}{
		{"GET", "/", at(0), "allow", "Reader/2"},
		{"HEAD", "/", at(1), "allow", "Reader/2"},
		{"GET", "/", at(2), "not_linked", ""},
		{"GET", "/", &policy.Content{}, "not_linked", ""},
		{"GET", "/deep/a", at(2), "allow", ""},
		{"HEAD", "/deep/a", at(2), "not_linked", ""},
		{"GET", "/deep/a", at(3), "not_linked", ""},
		{"POST", "/", at(0), "method_not_allowed", ""},
	} {
		admitted, err := admit(p, "", "https://a.example"+tt.path)
		assert.Must(t, err)
		admitted, err = admitted.Permit(policy.Request{Method: tt.method, Content: tt.content})
		what := fmt.Sprint(tt.method, tt.path, tt.content)
		assert.Equal(t, what, reason(err), tt.want)
		assert.Equal(t, what+" needs a link", admitted.NeedsLink(), err == nil)
		assert.Equal(t, what+" user_agent", admitted.UserAgent(), tt.userAgent)
	}
}

func TestStartURLsOfEachRole(t *testing.T) {
	p, err := loadFiles(t, "version: 1\nstart: [\"HTTP://Top.example:80#part\"]\nroles:\n"+
		"  a: {start: [\"https://a.example/x?id=7\"], allow: [{sources: s.yml, links: 2}]}\n"+
		"  b: {allow: [{sources: s.yml}]}\n",
		sourceOnHost+"  - {id: off, url: \"https://off.example/\", enabled: false}\n")
	assert.Must(t, err)
	const top = "{https://top.example/  false}"
	assert.Equal(t, "a", fmt.Sprint(p.Starts("a")),
		"[{https://a.example/x?id=7  false} {https://api.a.example/news a false} "+top+"]")
	assert.Equal(t, "b", fmt.Sprint(p.Starts("b")), "["+top+"]")
	assert.Equal(t, "no role", fmt.Sprint(p.Starts("")), "["+top+"]")
	assert.Equal(t, "reach of a", p.MaxReach("a"), 2)
	assert.Equal(t, "reach of b", p.MaxReach("b"), 0)
	_, err = admit(p, "a", "https://top.example/")
	assert.Equal(t, "a start URL's host", reason(err), "not_allowlisted")
}

func TestStartURLsFromABacklog(t *testing.T) {
	const backlog = `backlog:
  - {source_url: "https://a.example/1?id=7", status: todo, other: [1]}

  - {source_url: "https://a.example/done", status: done}
  - {source_url: "https://a.example/DONE", status: " Done"}
  - {source_url: "javascript:void(0)"}
  - {title: It has no source}
  - source_url: https://a.example/2
`
	const text = "version: 1\nroles:\n  a: {start: &list [{backlog: s.yml}]}\n  b: {start: *list}\n"
	for _, file := range []string{backlog, "\uFEFF" + strings.ReplaceAll(backlog, "\n", "\r\n")} {
		p, err := loadFiles(t, text, file)
		assert.Must(t, err)
		for _, role := range p.Roles() {
			assert.Equal(t, role, fmt.Sprint(p.Starts(role)),
				"[{https://a.example/1?id=7  true} {https://a.example/2  true}]")
		}
		assert.Contains(t, "warnings", fmt.Sprint(p.Warnings()), "s.yml:6: ", "skipped")
		assert.Equal(t, "it is among the files", slices.Contains(p.Files(), "s.yml"), true)

		assert.Must(t, os.WriteFile("s.yml", []byte("backlog: []\n"), 0o600))
		emptied, err := policy.Load(policy.Config{File: "p.yml"})
		assert.Must(t, err)
		assert.Equal(t, "start URLs of an empty backlog", len(emptied.Starts("a")), 0)
		assert.Equal(t, "the hash is the same", emptied.Hash() == p.Hash(), false)
	}
}

func TestFetchesOfEachRole(t *testing.T) {
	p := load(t, "limits: {fetches: 40/h}\nroles:\n"+
		"  a: {limits: {rate: 1/s}}\n  b: {limits: {fetches: 5/s}}\n")
	assert.Equal(t, "a", p.Limits("a").Fetches, policy.Rate{Count: 40, Per: time.Hour})
	assert.Equal(t, "b", p.Limits("b").Fetches, policy.Rate{Count: 5, Per: time.Second})
}

func TestWarningOfLinksOnAWildcard(t *testing.T) {
	for entry, warns := range map[string]bool{
		`"*", links: 2`:           true,
		`"*.a.example", links: 5`: true,
		`"*", links: 1`:           false,
		`a.example, links: 5`:     false,
	} {
		warnings := fmt.Sprint(load(t, "allow: [{host: "+entry+"}]").Warnings())
		assert.Equal(t, entry, strings.Contains(warnings, "p.yml:2: with links above 1"), warns)
	}
}

func TestWhatWouldUndoLinks(t *testing.T) {
	const strict = `{host: "*", links: 1}`
	const undoes = "undo the links of p.yml:2"
	for _, options := range []string{"", "inspect: true", "methods: [GET]", "paths: [/a]"} {
		_, err := loadFiles(t, inTwoLists(strict, `{host: "*", `+options+"}"), "")
		assert.Contains(t, options, assert.Message(err), "p.yml:4: ", undoes, "hint: ")
	}
	for _, options := range []string{"methods: [GET], paths: [/a]", "api: git", "links: 0"} {
		_, err := loadFiles(t, inTwoLists(strict, `{host: "*", `+options+"}"), sourceOnHost)
		assert.Equal(t, options, err, nil)
	}
	_, err := policy.Load(policy.Config{File: "p.yml", Allow: []string{"b.example"}})
	assert.Contains(t, "--allow", assert.Message(err), "--allow: ", "undo the links of", "hint: ")
	_, err = policy.Load(policy.Config{File: "p.yml", Sources: []string{"s.yml"}})
	assert.Contains(t, "--sources", assert.Message(err), "--sources: ", "undo the links of", "hint: ")

	_, err = loadFiles(t, inTwoLists("{sources: s.yml, links: 1}", "api.a.example"), sourceOnHost)
	assert.Contains(t, "beside sources", assert.Message(err), "p.yml:4: ", undoes)
}
