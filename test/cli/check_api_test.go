package cli

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestCheckSaysThatItLeftTheBodyOut(t *testing.T) {
	const policy = "version: 1\nallow: [plain.test]\nroles: {bot: {allow: [{host: a.test, api: git}]}}\n"
	const push = "--role bot --method POST https://a.test/r/git-receive-pack"
	for args, want := range map[string]struct {
		code    int
		leftOut bool
	}{
		push:                                    {0, true},
		push + " --json":                        {0, true},
		push + "/":                              {1, false},
		"--role bot https://a.test/r/info/refs": {0, false},
		"--method POST https://plain.test/r/git-receive-pack":     {1, false},
		"--method POST https://plain.test/r/git-upload-pack":      {0, true},
		"https://plain.test/?_method=PUT":                         {1, false},
		"--role bot https://a.test/r/info/refs?access_token=a":    {1, false},
		"--allow-write b.test,plain.test --method PUT plain.test": {0, false},
	} {
		got := rig.Check(t, policy, "", strings.Fields("--no-resolve "+args)...)
		assert.Equal(t, args, got.Code, want.code)
		assert.Equal(t, args, strings.Contains(got.Stdout+got.Stderr, "the body"), want.leftOut)
	}
	assert.Contains(t, "tests", rig.Check(t, policy, "").Stdout, "tests leave out bodies")
	plain := rig.Check(t, "version: 1\nallow: [plain.test]\n", "").Stdout
	assert.Equal(t, "a note without api", strings.Contains(plain, "bodies"), false)
}
