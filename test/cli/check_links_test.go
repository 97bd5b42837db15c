package cli

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const linksPolicy = `version: 1
roles:
  scout:
    start: ["https://a.test/", "https://a.test/news?page=1"]
    allow: [{host: "*", links: 1}]
  writer:
    allow:
      - {host: a.test, links: 0}
      - {host: git.test, links: 0}
      - {host: git.test, api: git}
      - {host: docs.test, methods: [GET]}
`

func TestCheckSaysThatItLeftLinksOut(t *testing.T) {
	for args, leftOut := range map[string]bool{
		"scout https://a.test/story":             true,
		"scout https://a.test/story --json":      true,
		"scout https://a.test/news?page=2":       true,
		"writer https://a.test/":                 true,
		"scout https://A.test:443/news?page=1#x": false,
		"scout a.test":                           false,
		"writer https://docs.test/":              false,
	} {
		got := rig.Check(t, linksPolicy, "", strings.Fields("--no-resolve --role "+args)...)
		assert.Equal(t, args, got.Code, 0)
		assert.Equal(t, args, strings.Contains(got.Stdout+got.Stderr, "was linked"), leftOut)
	}
	assert.Contains(t, "tests", rig.Check(t, linksPolicy, "").Stdout, "whether a URL was linked")
	plain := rig.Check(t, "version: 1\nallow: [plain.test]\n", "").Stdout
	assert.Equal(t, "a note without links", strings.Contains(plain, "linked"), false)
}

func TestCheckListsTheHostsThatCanReceiveData(t *testing.T) {
	assert.Contains(t, "roles", rig.Check(t, linksPolicy, "").Stdout,
		"  with no role: none\n  role scout: none\n  role writer: docs.test (only reading), git.test (api: git)\n")
	assert.Contains(t, "top level", rig.Check(t, linksPolicy+"allow: [top.test]\n", "").Stdout,
		"  with no role: top.test (only reading)\n  role scout: top.test (only reading)\n")
	const open = "allow: [a.test, {host: a.test, methods: [PUT]}, {host: b.test, inspect: false}]\n"
	assert.Contains(t, "writes", rig.Check(t, "version: 1\n"+open, "", "--allow-write", "c.test").Stdout,
		"  with no role: a.test, b.test, c.test\n")
	assert.Contains(t, "report mode", rig.Check(t, linksPolicy+"mode: report\n", "").Stdout,
		"  role scout: any, in report mode\n")
}
