package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func hugeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yml")
	assert.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestHugeValuesGetShortErrors(t *testing.T) {
	huge := strings.Repeat("x", 60_000)
	aliases := strings.Repeat(", *t", 1200)
	for text, want := range map[string]string{
		"allow: [HUGE]":                               "not a host pattern",
		"deny: [HUGE]":                                "not a host pattern",
		"version: HUGE":                               "is not one that this program reads",
		"mode: HUGE":                                  "is not a mode",
		"mode: *HUGE":                                 "unknown anchor",
		"? HUGE\n: 1":                                 "unknown key",
		"limits: {rate: HUGE}":                        "is not a rate",
		"allow: [{sources: HUGE}]":                    "too long",
		"allow: [{host: a.test, ports: [HUGE]}]":      "is not a port",
		"allow: [{host: a.test, methods: [HUGE]}]":    "is not an HTTP method",
		"allow: [{host: a.test, paths: [/HUGEHUGE]}]": "longer than 64 KiB",
		"tests: [&t {url: \"https://a.test/HUGE\", want: allow}" + aliases + "]": "64 MiB",
	} {
		_, err := policy.Load(policy.Config{File: hugeFile(t, strings.ReplaceAll(text, "HUGE", huge))})
		got := assert.Message(err)
		if len(got) > 2000 || !strings.Contains(got, want) || !strings.Contains(got, "p.yml:1") {
			t.Errorf("%.50s: got %d bytes, want %q: %.2000s", text, len(got), want, got)
		}
	}
}

func TestHugeSourcesGetFewShortWarnings(t *testing.T) {
	first := "sources:\n- &s {id: " + strings.Repeat("x", 100_000) + "}\n"
	file := hugeFile(t, first+strings.Repeat("- {}\n", 2000))
	p, err := policy.Load(policy.Config{Sources: []string{file}})
	assert.Must(t, err)
	if got := p.Warnings(); len(got) != 1001 || len(got[0]) > 2000 {
		t.Errorf("got %d warnings, the first of %d bytes", len(got), len(got[0]))
	}

	file = hugeFile(t, first+strings.Repeat("- *s\n", 700))
	_, err = policy.Load(policy.Config{Sources: []string{file}})
	assert.Contains(t, "the error", assert.Message(err), "64 MiB")
}

func TestOneHundredThousandRulesLoad(t *testing.T) {
	var text strings.Builder
	text.WriteString("version: 1\nallow:\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "- h%d.test # added, reviewed: yes\n", i)
	}
	_, err := policy.Load(policy.Config{File: hugeFile(t, text.String())})
	assert.Must(t, err)
}

// Parsing each alias anew would pass the limit on expanded text.
func TestALongPathIsParsedOnceForAllItsAliases(t *testing.T) {
	paths := "&p /" + strings.Repeat("x", 60_000) + strings.Repeat(", *p", 1200)
	file := hugeFile(t, "allow: [{host: a.test, paths: ["+paths+"]}]")
	_, err := policy.Load(policy.Config{File: file})
	assert.Must(t, err)
}
