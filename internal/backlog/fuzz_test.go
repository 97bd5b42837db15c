package backlog

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/file"
)

// An append fails with the file's name, or keeps every old line and adds an
// entry that reads back.
func FuzzAppend(f *testing.F) {
	for _, old := range []string{
		"backlog: [] # none\nz: 1\n", "\uFEFFbacklog:\r\n  - id: a\r\n\r\n# z\r\nz: 1", "---\nbacklog: &b\n- |+\n  a\n...\n", "backlog:\n- \"a\u2028# b\"\nz: [1]\n",
	} {
		f.Add(old, "A \"title\": #{x}\n- id: y\u0085")
	}
	f.Fuzz(func(t *testing.T, old, title string) {
		if !utf8.ValidString(title) { // JSON decoding has replaced such bytes
			return
		}
		got, err := appendTo(t, old, &Proposal{ID: "WIRE-001", Title: title, Brief: title, URL: "https://a.test/"})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "b.yml:") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		old = string(file.DecodeBytes([]byte(old)))
		rest := got
		for _, line := range splitLines([]byte(old)) {
			var kept bool
			if line, _, _ = strings.Cut(line, "["); line == "" { // an empty list loses its brackets
				continue
			}
			if _, rest, kept = strings.Cut(rest, line); !kept {
				t.Fatalf("%q is gone from %q", line, got)
			}
		}
		var file struct{ Backlog []yaml.Node }
		var last struct{ Title, Brief string }
		if yaml.Unmarshal([]byte(old), &file) != nil || len(file.Backlog) == 0 { // only Ruby reads it, or another key is the list
			return
		}
		before := len(file.Backlog)
		if err := yaml.Unmarshal([]byte(got), &file); err != nil {
			t.Fatalf("%q no longer loads: %v", got, err)
		}
		if len(file.Backlog) != before+1 || file.Backlog[before].Decode(&last) != nil || last.Title != title || last.Brief != title {
			t.Fatalf("%q reads back as %d items, ending in %q", got, len(file.Backlog), last)
		}
	})
}

func FuzzIdea(f *testing.F) {
	f.Add([]byte(`{"title":"A sample title","brief":"A brief that is long enough","source_url":"https://a.test/","source_title":"\ud800"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var p Proposal
		if p.parse(file.Line{Text: line}) != nil {
			return
		}
		p.ID, p.URL = "WIRE-001", "https://a.test/"
		if _, err := appendTo(t, "backlog: []\n", &p); err != nil || !json.Valid(line) {
			t.Fatalf("accepted, but cannot be appended: %v", err)
		}
	})
}
