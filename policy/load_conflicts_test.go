package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const sourceOnHost = "sources:\n  - {id: a, url: \"https://api.a.example/news\", trust: rumor}\n"

// inTwoLists puts one entry on line 2, at the top level, and one on line 4, in a role.
func inTwoLists(shared, own string) string {
	return "version: 1\nallow: [" + shared + "]\nroles:\n  a: {allow: [" + own + "]}\n"
}

func TestEntryThatWouldUndoAnAPI(t *testing.T) {
	for _, host := range []string{"api.a.example", "*.a.example", "*"} {
		strict := fmt.Sprintf("{host: %q, api: git}", host)
		for _, options := range []string{
			"", "inspect: true", "inspect: false", "methods: [GET]", "methods: ['*']", "paths: [/a]",
		} {
			loose := fmt.Sprintf("{host: %q, %s}", strings.ToUpper(host), options)
			for _, tt := range []struct{ text, looseAt, strictAt string }{
				{"version: 1\nallow:\n- " + strict + "\n- " + loose, "4", "3"},
				{"version: 1\nallow:\n- " + loose + "\n- " + strict, "3", "4"},
				{inTwoLists(strict, loose), "4", "2"},
				{inTwoLists(loose, strict), "2", "4"},
				{inTwoLists("b.example", strict+",\n    "+loose), "5", "4"},
			} {
				_, err := loadFiles(t, tt.text, "")
				assert.Contains(t, tt.text, assert.Message(err),
					"p.yml:"+tt.looseAt+": this entry for "+host,
					"undo the api of p.yml:"+tt.strictAt, "hint: ", "both methods and paths")
			}
		}
	}
}

func TestSourcesEntryThatWouldUndoAnAPI(t *testing.T) {
	text := inTwoLists("{host: api.a.example, api: git}", "{sources: s.yml}")
	_, err := loadFiles(t, text, sourceOnHost)
	assert.Contains(t, "error", assert.Message(err), "p.yml:4: ", "undo the api of p.yml:2")
}

func TestEntriesThatMayStandBesideAnAPI(t *testing.T) {
	const strict = "{host: a.example, api: git}"
	for _, text := range []string{
		inTwoLists(strict, "{host: a.example, methods: [GET], paths: [/a]}"),
		inTwoLists(strict, "{host: a.example, api: graphql}"),
		inTwoLists(strict, `"*", "*.a.example"`),
		inTwoLists("b.example", strict) + "  b: {allow: [a.example]}\n",
	} {
		_, err := loadFiles(t, text, "")
		assert.Equal(t, text, err, nil)
	}
}

func TestFlagThatWouldReplaceAnAPI(t *testing.T) {
	for _, tt := range []struct {
		host, allow string
		replaces    bool
	}{
		{"api.a.example", "API.a.example.", true},
		{"*.a.example", "*.a.example", true},
		{"*.a.example", "api.a.example", true},
		{"*.a.example", "*.eu.a.example", true},
		{"*", "*", true},
		{"*", "b.example", true},
		{"api.a.example", "*.a.example", false},
		{"api.a.example", "*", false},
		{"*.a.example", "a.example", false},
	} {
		strict := fmt.Sprintf("{host: %q, api: git}", tt.host)
		for line, text := range map[string]string{
			"2": "version: 1\nallow: [" + strict + "]\n",
			"4": inTwoLists("c.example", strict),
		} {
			_, err := loadFiles(t, text, sourceOnHost)
			assert.Must(t, err)
			undoes := "undo the api of p.yml:" + line

			_, err = policy.Load(policy.Config{File: "p.yml", Allow: []string{tt.allow}})
			if tt.replaces {
				assert.Contains(t, text+tt.allow, assert.Message(err), "--allow: ", undoes, "hint: ")
			} else {
				assert.Equal(t, text+tt.allow, err, nil)
			}
			_, err = policy.Load(policy.Config{File: "p.yml", AllowWrite: []string{tt.allow}})
			assert.Equal(t, text+tt.allow+" is refused for writing", err != nil, tt.replaces)
			_, err = policy.Load(policy.Config{File: "p.yml", Sources: []string{"s.yml"}})
			assert.Contains(t, text, assert.Message(err), "--sources: s.yml:2: ", undoes, "hint: ")
		}
	}
}
