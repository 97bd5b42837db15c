package test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestBacklogTextStaysText(t *testing.T) {
	const title = "Costs #{x} #$y 🫠 \"q\" \\ \n::error::boom \x1b[31m\u2028\u0085 - id: X"
	const url = primaryURL + "/odd:"
	s := newWireSite(t, idea(title, url, "brief", title, "source_title", title), idea(title, "https://x\n::error::y\x1b/"))
	for _, mode := range []string{"--apply=false", "--apply"} {
		got := s.run(0, mode)
		assert.Contains(t, "stdout", got.Stdout, "::error::boom")
		assert.Lacks(t, "output", got.Stdout+got.Stderr, "\n::error::", "\x1b", "\u2028", "\u0085")
	}
	want := strings.Join([]string{title, title, title, url}, "|")
	item := s.items()[siteItems]
	assert.Equal(t, "yaml.v3", item["title"]+"|"+item["brief"]+"|"+item["source_title"]+"|"+item["source_url"], want)

	script := `print YAML.load_file(ARGV[0])["backlog"].last.values_at(*%w[title brief source_title source_url]).join("|")`
	assert.Equal(t, "Psych", rig.Run(t, rig.Cmd{Path: rig.Need(t, "ruby"), Args: []string{"-ryaml", "-e", script, s.path(backlogFile)}}).Stdout, want)
}

func TestBacklogFingerprintsThatLookLikeNumbers(t *testing.T) {
	s := newWireSite(t, idea(story(501), primaryURL), idea(story(505), primaryURL))
	s.run(0, "--apply")
	assert.Equal(t, "fingerprints", s.column("fingerprint", siteItems), "543096351814 598679023e49")

	s.write(backlogFile, "backlog:\n  - fingerprint: 543096351814\n  - fingerprint: 598679023e49\n")
	s.wantUntouched(func() { assert.Contains(t, "stdout", s.run(0, "--apply").Stdout, "skipped: fingerprint=2") })
}

func TestBacklogTitlesWithoutASCIIWords(t *testing.T) {
	var lines []string
	for _, title := range []string{"Новый воздушный змей", "НОВЫЙ воздушный змей!", "新しい凧が港の祭りに登場した", strings.Repeat("🪁", 10), strings.Repeat("?", 10)} {
		lines = append(lines, idea(title, primaryURL))
	}
	s := newWireSite(t, lines...)
	got := s.run(0, "--apply", "--max-add", "9")
	assert.Contains(t, "output", got.Stdout+got.Stderr, "new=4", ":2: duplicate of line 1")
	assert.Lacks(t, "backlog", s.read(backlogFile), "94fb7e1c431b")
}

func TestBacklogAccountsForEveryLine(t *testing.T) {
	s := newWireSite(t)
	s.write(ideasFile, s.read(ideasFile)+"\n"+idea(injection, metadataURL+"?key=secret")+"\n{broken\n")
	s.write("audit.jsonl", "")
	s.run(0, "--apply", "--summary", "body.md", "--audit-log", "audit.jsonl")

	body, sections := s.read("body.md"), map[string]string{}
	for _, section := range strings.Split(body, "\n### ")[1:] {
		heading, _, _ := strings.Cut(section, "\n")
		for _, m := range regexp.MustCompile(`(?m)^- Line (\d+)`).FindAllStringSubmatch(section, -1) {
			sections[heading] += m[1] + " "
		}
	}
	assert.Equal(t, "sections", fmt.Sprint(sections), "map[Added:1 3 6  Duplicate:2 4 5 7 9  Over the cap:8 10 11 12  Rejected:14 15 ]")
	assert.Contains(t, "summary", body, "WIRE-008", "`line 1`", "WIRE-007", "POST-014", "longest-tail.md", "**metadata**", "**invalid_proposal**",
		"prompt", "injection", "as data", "Do not auto-merge")

	s.run(0, "--audit-log", "audit.jsonl") // appends
	log := s.read("audit.jsonl")
	var lines []int
	var got []string
	for text := range strings.Lines(log) {
		var r struct {
			rig.Record
			Line int `json:"line"`
		}
		assert.Must(t, json.Unmarshal([]byte(text), &r))
		lines, got = append(lines, r.Line), append(got, r.Summary())
	}
	assert.Equal(t, "lines", fmt.Sprint(lines), fmt.Sprint(slices.Repeat([]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 15}, 2)))
	want := append(slices.Repeat([]string{"proposal allow"}, 12), "proposal deny metadata", "proposal deny invalid_proposal")
	assert.Equal(t, "records", fmt.Sprint(got), fmt.Sprint(slices.Repeat(want, 2)))
	assert.Contains(t, "log", log, `"source":"heron-works","trust":"primary"`)
	assert.Lacks(t, "log and summary", log+body, "secret")
}

// outsideCode removes CommonMark's code spans from one line.
func outsideCode(line string) (rest string) {
	runs := regexp.MustCompile("`+").FindAllStringIndex(line, -1)
	from := 0
	for i := 0; i < len(runs); i++ {
		open := runs[i]
		if n := slices.IndexFunc(runs[i+1:], func(r []int) bool { return r[1]-r[0] == open[1]-open[0] }); n >= 0 {
			i += n + 1
			rest, from = rest+line[from:open[0]], runs[i][1]
		}
	}
	return rest + line[from:]
}

func TestBacklogSummaryKeepsTitlesAsText(t *testing.T) {
	var lines []string
	for i, text := range []string{
		"[EVIL](https://a.test) ![EVIL](https://a.test/i.png)", "@EVIL closes #1, see https://EVIL.test", "<img src=EVIL><!-- EVIL",
		"` @EVIL `` @EVIL ``` @EVIL `", "ends a span \\` @EVIL \\", "a break\n\n# EVIL\r- Line 99: @EVIL",
	} {
		title := fmt.Sprint(i, " ", text)
		line := idea(title, primaryURL+"/`@EVIL`", "brief", text+plainBrief, "source_title", text)
		lines = append(lines, line, line, idea(title, "https://`@EVIL`/"+text), idea("capped "+title, primaryURL))
	}
	for _, maxAdd := range []string{"0", "99"} {
		s := newWireSite(t, lines...)
		s.run(0, "--max-add", maxAdd, "--summary", "body.md")
		body := s.read("body.md")
		assert.Equal(t, "lines listed", strings.Count(body, "\n- Line "), len(lines))
		assert.Contains(t, "summary", body, "@EVIL closes #1, see https://EVIL.test")
		for _, line := range strings.FieldsFunc(body, func(r rune) bool { return r == '\n' || r == '\r' }) {
			assert.Lacks(t, "text outside code spans", strings.ToUpper(outsideCode(line)), "EVIL", "`")
		}
	}
}
