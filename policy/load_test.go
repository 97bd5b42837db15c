package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func wantError(t *testing.T, body string, line int, text string) {
	t.Helper()
	_, err := loadFiles(t, "version: 1\n"+body, "sources: []")
	if err == nil || !strings.HasPrefix(assert.Message(err), fmt.Sprintf("p.yml:%d: ", line)) || !strings.Contains(assert.Message(err), text) {
		t.Errorf("%.80q:\n got %v\nwant line %d and %q", body, err, line, text)
	}
}

func TestMistakesNameLineAndCause(t *testing.T) {
	for _, c := range []struct {
		body string
		line int
		text string
	}{
		{"alow: [a.example]", 2, `unknown key "alow"`},
		{"allow:\n- host: a.example\n  prts: [1]", 4, `unknown key "prts"`},
		{"deny: [a.example]\nDeny: []", 3, "duplicate key"},
		{"allow: ['*']\n---\ndeny: [a.example]", 3, "second YAML document"},
		{"deny:\n- a.example\n-\n", 4, "is empty"},
		{"mode: audit", 2, "enforce or report"},
		{"mode:", 2, "not empty"},
		{"deny: a.example", 2, "must be a list"},
		{"deny:\n- a.example\n  - b.example", 3, "its own"},
		{"deny:\n- {host: a.example}", 3, "single value"},
		{"deny: [10.0.0.1/8]", 2, "10.0.0.0/8"},
		{"deny: [10.0.0.0/33]", 2, "not an address or a range"},
		{"deny: [a.example/x]", 2, "only the host"},
		{"allow:\n- a.example\n- *.a.example", 4, `quotes: "*.a.example"`},
		{"allow:\n- !not a.example", 3, "YAML tag"},
		{"allow:\n- ! a.example", 3, "YAML tag"},
		{"allow: [a.example]\n```\n", 3, "Markdown"},
		{"allow:\n- host: a.example\n\u00a0\u00a0ports: [1]", 4, "non-breaking"},
		{"allow:\n- a.example\n-\u00a0b.example\n", 4, "non-breaking"},
		{"allow:\n\t- a.example", 3, "spaces"},
		{"allow:\n- a\xff", 3, "UTF-8"},
		{"allow: ['https://a.example/x']", 2, "only the host: a.example"},
		{"allow: ['a.example:8443']", 2, "ports: [8443]"},
		{"allow: ['a*.example']", 2, "not a host pattern"},
		{"allow: ['*.com']", 2, "public suffix"},
		{"allow: ['*.CO.UK.']", 2, "public suffix"},
		{"allow: ['*.ck']", 2, "public suffix"},
		{"allow: [10.0.0.1]", 2, "private"},
		{"allow: [{ports: [1]}]", 2, "host or sources"},
		{"allow: [{host: a.example, sources: s.yml}]", 2, "host or sources"},
		{"allow: [{host: }]", 2, "not empty"},
		{"allow: [{host: a.example, ports: []}]", 2, "ports is empty"},
		{"allow: [{host: a.example, ports: }]", 2, "ports is empty"},
		{"allow: [{host: a.example, ports: [0443]}]", 2, "leading zero"},
		{"allow: [{host: a.example, ports: [80]}]", 2, "not_https"},
		{"allow: [{host: a.example, addresses: [169.254.0.0/16]}]", 2, "cannot be opened"},
		{"allow: [{host: a.example, addresses: [168.63.129.16]}]", 2, "cannot be opened"},
		{"allow: [{sources: gone.yml}]", 2, "gone.yml: no such file"},
		{"tests: [{url: x}]", 2, "url and want"},
		{"tests: [{url: x, want: alow}]", 2, `cannot want "alow"`},
		{"tests: [{url: x, want: deny, resolves: [x]}]", 2, "not an IP address"},
		{"allow: [&e {host: a.example, ports: [" + strings.Repeat("1,", 2000) + "]}" + strings.Repeat(", *e", 600) + "]", 2, "1,000,000"},
	} {
		wantError(t, c.body, c.line, c.text)
	}
}

func TestUnusableFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                "p.yml:1: the policy is empty",
		"version: 2":                 `p.yml:1: version "2"`,
		"- a.example":                "p.yml:1: the policy must be a mapping",
		strings.Repeat("#", 8<<20+1): "p.yml: the file is larger than the limit of 8 MiB",
	} {
		if _, err := loadFiles(t, text, ""); err == nil || !strings.HasPrefix(assert.Message(err), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	p, err := loadFiles(t, "\uFEFF---\r\nVersion: 1\r\n\r\nALLOW:\r\n  - Host: A.Example\r\n    Ports: &p ['8443']\r\n  - {host: b.example, ports: *p}\r\n---\r\n", "")
	if err != nil {
		t.Fatal(err)
	}
	for url, rule := range map[string]string{"https://a.example:8443/": "p.yml:5", "https://b.example:8443/": "p.yml:7"} {
		if a, err := admit(p, "", url); err != nil || a.Basis().Rule != rule {
			t.Errorf("%s: got %+v, %v", url, a.Basis(), err)
		}
	}
}

func TestWarnings(t *testing.T) {
	got := load(t, "allow:\n- '*.github.io'\n- '*.a.example'\n- '*.internal'\n- {host: '*', addresses: [10.0.0.0/8]}").Warnings()
	if len(got) != 2 || !strings.HasPrefix(got[0], `p.yml:3: "*.github.io" covers shared hosting`) || !strings.HasPrefix(got[1], "p.yml:6:") {
		t.Errorf("got %q", got)
	}
}

func TestHashCoversEveryInput(t *testing.T) {
	hash := func(sources string, allow ...string) string {
		if _, err := loadFiles(t, "version: 1\nallow: [{sources: s.yml}]", sources); err != nil {
			t.Fatal(err)
		}
		p, err := policy.Load(policy.Config{File: "p.yml", Allow: allow})
		if err != nil {
			t.Fatal(err)
		}
		return p.Hash()
	}
	base := hash("sources: []")
	if base != hash("sources: []") || base == hash("sources: [ ]") || base == hash("sources: []", "a.example") {
		t.Error("the hash must change with the sources and the flags, and with nothing else")
	}
}

func TestPolicyTests(t *testing.T) {
	var got []string
	for _, r := range load(t, `allow: [a.example]
tests:
- {url: "https://a.example/", want: allow}
- {url: "https://a.example/", want: deny}
- {url: "https://a.example/", resolves: [10.0.0.1], want: deny}
- {url: "https://a.example/", resolves: [10.0.0.1], want: Metadata}`).Test() {
		got = append(got, fmt.Sprint(r.Position, " ", r.Got, " ", r.Passed))
	}
	if want := "p.yml:4 allow true|p.yml:5 allow false|p.yml:6 private true|p.yml:7 private false"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

// Stored logs name a policy by its hash, so the same bytes must keep the same hash.
func TestHashOfAFileStaysAsReleased(t *testing.T) {
	const text = "version: 1\nallow: [a.test]\n"
	for saved, want := range map[string]string{text: "368fa73796d7", "\uFEFF" + text: "30b14c8ea703"} {
		p, err := loadFiles(t, saved, "")
		assert.Must(t, err)
		assert.Equal(t, fmt.Sprintf("the hash of %q", saved), p.Hash(), want)
	}
}

func TestUTF16ReadsLikeUTF8(t *testing.T) {
	const text = "version: 1\nallow:\n- {sources: s.yml, links: 1}\nstart: [{backlog: s.yml}]\n"
	const data = "sources: [{id: bücher, url: 'https://a.test/'}]\nbacklog: [{source_url: 'https://b.test/'}]\n"
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encode := func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			assert.Must(t, err)
			return encoded
		}
		p, err := loadFiles(t, encode(text), encode(data))
		assert.Must(t, err)
		admitted, err := admit(p, "", "https://a.test/")
		assert.Must(t, err)
		assert.Equal(t, "rule and source", admitted.Basis().Rule+" "+admitted.Basis().Source, "p.yml:3 bücher")
		assert.Equal(t, "start URLs", fmt.Sprint(p.Starts("")),
			"[{https://a.test/ bücher false} {https://b.test/  true}]")

		// A bare "!" is found by its line and column in the decoded text.
		_, err = loadFiles(t, encode("version: 1\nallow:\n- ! a.test\n"), "")
		assert.Contains(t, "the error", assert.Message(err), "p.yml:3: ", "starts with !")
	}
}
