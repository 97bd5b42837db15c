package backlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestFingerprints(t *testing.T) {
	const ofEmptyToken = "94fb7e1c431b"
	seen := map[string]bool{ofEmptyToken: true}
	for _, row := range strings.Split(strings.TrimSpace(rig.ReadFile(t, "testdata/fingerprints.tsv")), "\n")[1:] {
		quoted, want, _ := strings.Cut(row, "\t")
		var title string
		if err := json.Unmarshal([]byte(quoted), &title); err != nil {
			t.Fatal(err)
		}
		got := fingerprint(title)
		if want == ofEmptyToken && seen[got] || want != ofEmptyToken && got != want {
			t.Errorf("%s: got %s; the script gave %s", quoted, got, want)
		}
		seen[got] = true
	}
	if fingerprint("Новый змей готов!") != fingerprint("НОВЫЙ  змей, готов") || fingerprint("❤️❤️") == fingerprint("☀️☀️") {
		t.Error("the fallback does not go by words")
	}
}

func appendTo(t testing.TB, old string, added ...*Proposal) (string, error) {
	t.Helper()
	f, err := parse("b.yml", []byte(old))
	if err != nil {
		return "", err
	}
	text, err := f.Append(added)
	return string(text), err
}

var sample = &Proposal{ID: "WIRE-001", Title: "A sample title", Brief: "A brief", URL: "https://a.test/"}

// In each want, <N> stands for the block at an indentation of N.
func TestListShapes(t *testing.T) {
	for old, want := range map[string]string{
		"backlog:\n- id: a\n":                            "backlog:\n- id: a\n\n<0>",
		"backlog:\n    -\n      id: a":                   "backlog:\n    -\n      id: a\n\n<4>",
		"backlog: [] # none\nz: 1\n":                     "backlog:  # none\n\n<2>z: 1\n",
		"\uFEFFbacklog: [ ]":                             "\uFEFFbacklog: \n\n<2>",
		"backlog:\nz: 1\n":                               "backlog:\n\n<2>z: 1\n",
		"Backlog: &all\r\n - a\r\n\r\n# z\r\nz: 1\r\n":   "Backlog: &all\r\n - a\r\n\r\n<1>\r\n# z\r\nz: 1\r\n",
		"---\nbacklog:\n- a\n...\n":                      "---\nbacklog:\n- a\n\n<0>...\n",
		"backlog:\n- a\nbacklog:\n  - b\n":               "backlog:\n- a\nbacklog:\n  - b\n\n<2>",
		"backlog:\n- |+\n  a\n":                          "backlog:\n- |+\n  a\n<0>",
		"backlog:\n- \"a\n# b\"\nz: 1\n":                 "backlog:\n- \"a\n# b\"\n\n<0>z: 1\n",
		"backlog:\n- \"a\u2028b\u0085c\"\n- d\nz: [1]\n": "backlog:\n- \"a\u2028b\u0085c\"\n- d\n\n<0>z: [1]\n",
	} {
		eol := lineEnd.FindString(want)
		for n := range 5 {
			want = strings.Replace(want, fmt.Sprintf("<%d>", n), strings.Join(block([]*Proposal{sample}, strings.Repeat(" ", n)), eol)+eol, 1)
		}
		if got, err := appendTo(t, old, sample); got != want {
			t.Errorf("%q: got %q, %v\nwant %q", old, got, err, want)
		}
	}
	for _, old := range []string{"backlog: [a]\n", "{backlog: []}\n", "backlog: ~\n", "backlog: {a: b}\n", "other: []\n", "", "\xff\xfeb\x00"} {
		if got, err := appendTo(t, old, sample); err == nil || !strings.HasPrefix(err.Error(), "b.yml:1: ") {
			t.Errorf("%q: got %q, %v", old, got, err)
		}
	}
}

func TestReplaceKeepsAnEditMadeMeanwhile(t *testing.T) {
	path := rig.WriteFile(t, "b.yml", "backlog: []\n")
	lock, err := lockFolder(path)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.release()
	err = lock.replace(&File{name: path, data: []byte("as it was read")}, []byte("new"))
	if files, _ := os.ReadDir(filepath.Dir(path)); err == nil || rig.ReadFile(t, path) != "backlog: []\n" || len(files) != 1 {
		t.Errorf("got %v, and the files %v", err, files)
	}
}

var awkward = strings.Split("#{|#$|#@|:|: | #|\"|'|\\|\\n|\n|\r|\t|\x00|\x1b|\x7f|\u0085|\u00a0|\u2028|\u2029|\ufeff|\ufffd|\uffff|\u202e|"+
	"\U0001fae8|\U0010ffff|- id: x|---|&a|*a|!b|%41|{|}|[|]|,|?|~|<<|yes|1,000|é|e\u0301|  |/", "|")

func randomText(r *rand.Rand, pieces int) string {
	var b strings.Builder
	for range r.IntN(pieces) {
		switch r.IntN(4) {
		case 0:
			b.WriteRune(r.Int32N(0x110000))
		case 1:
			b.WriteRune(r.Int32N(0x100))
		default:
			b.WriteString(awkward[r.IntN(len(awkward))])
		}
	}
	return b.String()
}

func TestAnyTextReadsBackUnchanged(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 14))
	var added []*Proposal
	for _, n := range []int{160, 3075, 25879, 2991} { // fingerprints that look like numbers
		added = append(added, &Proposal{ID: "WIRE-1", Title: fmt.Sprint("Quokka model build ", n), URL: "https://a.test/:"})
	}
	for len(added) < 1500 {
		p := &Proposal{ID: "WIRE-1", Title: randomText(r, 8), Brief: randomText(r, 200), SourceTitle: randomText(r, 4), URL: "https://a.test/" + randomText(r, 5)}
		if _, err := policy.ParseURL(p.URL); err == nil {
			added = append(added, p)
		}
	}
	const old = "# kept\nbacklog:\n  - {id: first}   # kept\n"
	text, err := appendTo(t, old, added...)
	if err != nil || !strings.HasPrefix(text, old) {
		t.Fatalf("the old bytes changed: %v", err)
	}

	check := func(t *testing.T, items []map[string]string) {
		t.Helper()
		if len(items) != 1+len(added) {
			t.Fatalf("got %d items", len(items))
		}
		for i, p := range added {
			got := items[i+1]
			if got["title"] != p.Title || got["brief"] != p.Brief || got["source_url"] != p.URL ||
				got["source_title"] != p.SourceTitle || got["fingerprint"] != fingerprint(p.Title) {
				t.Fatalf("got %+q, want %+q", got, []string{p.Title, p.Brief, p.URL, p.SourceTitle})
			}
		}
	}
	var file struct{ Backlog []map[string]string }
	t.Run("yaml.v3", func(t *testing.T) {
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		check(t, file.Backlog)
	})
	t.Run("Psych", func(t *testing.T) {
		ruby := exec.Command(rig.Need(t, "ruby"), "-Eutf-8", "-ryaml", "-rjson", "-e", "puts JSON.generate(YAML.safe_load(STDIN.read))")
		ruby.Stdin, ruby.Stderr, file.Backlog = strings.NewReader(text), t.Output(), nil
		out, err := ruby.Output()
		if err == nil {
			err = json.Unmarshal(out, &file) // a number fails here
		}
		if err != nil {
			t.Fatal(err)
		}
		check(t, file.Backlog)
	})
}

// BenchmarkApply is a run's work on the backlog: lock, read, triage, append, replace.
func BenchmarkApply(b *testing.B) {
	for _, kb := range []int{300, 1000, 3000} {
		b.Run(fmt.Sprint(kb, "KB"), func(b *testing.B) {
			old := bytes.NewBufferString("backlog:\n")
			for n := 1; old.Len() < kb*1000; n++ {
				p := &Proposal{ID: fmt.Sprint("WIRE-", n), Title: fmt.Sprint("Kite story ", n), Brief: strings.Repeat("Some words. ", 70), URL: sample.URL}
				old.WriteString(strings.Join(block([]*Proposal{p}, "  "), "\n") + "\n")
			}
			path := filepath.Join(b.TempDir(), "b.yml")
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				must(os.WriteFile(path, old.Bytes(), 0o600))
				b.StartTimer()
				lock, err := lockFolder(path)
				must(err)
				f, err := Read(path)
				must(err)
				p := *sample
				text, err := f.Append(triage([]*Proposal{&p}, f, nil, 3).With(Added))
				must(err)
				must(lock.replace(f, text))
				lock.release()
			}
		})
	}
}

func TestLongSummaryStillNamesEveryLine(t *testing.T) {
	plan := &Plan{}
	for line := 1; line <= 2000; line++ {
		plan.Proposals = append(plan.Proposals, &Proposal{Line: line, Title: strings.Repeat("a", maxTitle), Outcome: OverCap})
	}
	if got := plan.markdown(true); len(got) > maxSummaryBytes || !strings.Contains(got, ", 1999, 2000\n") {
		t.Errorf("got %d bytes: %.900s", len(got), got)
	}
}

func TestHugeBacklogs(t *testing.T) {
	const ordinary = "- id: WIRE-1\n  title: \"Kites, cafés: a story\"\n  status: todo\n"
	long := strings.Repeat("x", 1<<20)
	for _, tc := range []struct{ name, items, want string }{
		{"3 MB", strings.Repeat(ordinary, 50_000), "<nil>"},
		{"tiny items", strings.Repeat("- a\n", 4_000_000), "more than 1,000,000 items"},
		{"aliases", "- &a {fingerprint: " + long + "}\n" + strings.Repeat("- *a\n", 70), "64 MiB"},
		{"bad value", "- *" + long[:10_000], "unknown anchor"},
	} {
		path := filepath.Join(t.TempDir(), "backlog.yml")
		assert.Must(t, os.WriteFile(path, []byte("backlog:\n"+tc.items), 0o600))
		_, err := Read(path)
		if got := fmt.Sprint(err); len(got) > 2000 || !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %.2000s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestSeenKeepsOnlyProposedLinks(t *testing.T) {
	const source = "https://plover.test/"
	seen := newSeenLinks([]string{source}, []*Proposal{{URL: source + "1"}})

	seen.note([]string{"first key", "second key"}, source)

	assert.Equal(t, "URLs kept", len(seen.foundOn), 1)
}

func TestSummaryAlwaysFits(t *testing.T) {
	reasons := policy.Reasons()
	for _, letter := range []string{"风", "`", "\U000e0001"} {
		title := strings.Repeat(letter, maxTitle)
		brief := strings.Repeat(letter, maxBrief)
		for _, added := range []int{0, 3, 200, maxProposals} {
			plan := &Plan{}
			for i := range maxProposals {
				p := &Proposal{Line: 60_000_000 + i, Title: title, Brief: brief, Outcome: Added}
				if i >= added {
					p.Outcome = Rejected
					p.Refusal = &policy.Refusal{Reason: reasons[i%len(reasons)]}
				}
				plan.Proposals = append(plan.Proposals, p)
			}
			got := plan.markdown(true)
			counted := strings.Contains(got, fmt.Sprintf("(%d added", added))
			if len(got) > maxSummaryBytes || !utf8.ValidString(got) || !counted {
				t.Errorf("%d added of %q: got %d bytes: %.600s", added, letter, len(got), got)
			}
		}
	}
}

// utf16Of encodes text as Windows saves it, with a byte order mark.
func utf16Of(t *testing.T, text string, order unicode.Endianness) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	assert.Must(t, err)
	return encoded
}

func TestUTF16BacklogBecomesUTF8(t *testing.T) {
	var got string
	for _, old := range []string{"backlog: []", "# é\r\nbacklog:\r\n- title: 风 \U0001fae8\r\nz: 1\r\n"} {
		want, err := appendTo(t, old, sample)
		assert.Must(t, err)
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			got, err = appendTo(t, utf16Of(t, old, order), sample)
			assert.Must(t, err)
			assert.Equal(t, "the new text", got, want)
		}
	}
	const script = `print YAML.load_file(ARGV[0])["backlog"].map { |item| item["title"] }.join("|")`
	out, err := exec.Command(rig.Need(t, "ruby"), "-ryaml", "-e", script, rig.WriteFile(t, "b.yml", got)).Output()
	assert.Must(t, err)
	assert.Equal(t, "Ruby's titles", string(out), "风 \U0001fae8|"+sample.Title)
}

func TestDamagedUTF16BacklogIsNotRewritten(t *testing.T) {
	whole := utf16Of(t, "backlog: []\n# a", unicode.LittleEndian)
	for name, tail := range map[string]string{"half a character": "b", "half a surrogate pair": "\x00\xd8b\x00"} {
		_, err := appendTo(t, whole+tail, sample)
		assert.Contains(t, name, fmt.Sprint(err), "b.yml:2: a character of this UTF-16 text is damaged")
	}
}

func TestUTF16IdeasAndPostsRead(t *testing.T) {
	const title = "Kites over the café"
	idea := `{"title":"` + title + `","brief":"A brief that is long enough","source_url":"https://a.test/"}`
	proposals, err := readIdeas(rig.WriteFile(t, "ideas.jsonl", utf16Of(t, idea+"\r\n", unicode.LittleEndian)))
	assert.Must(t, err)
	if len(proposals) != 1 || proposals[0].Refusal != nil || proposals[0].Title != title {
		t.Errorf("got the proposals %+v", proposals)
	}
	post := utf16Of(t, "---\r\ntitle: "+title+"\r\n---\r\n", unicode.BigEndian)
	got, err := postTitle(rig.WriteFile(t, "post.md", post))
	assert.Must(t, err)
	assert.Equal(t, "the post's title", got, title)
}
