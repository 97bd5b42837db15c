package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestBacklogListShapes(t *testing.T) {
	// The file is before+after, and the new block belongs between them.
	for name, c := range map[string]struct{ before, after, indent, ids string }{
		"empty list":       {"backlog: []\n", "", "  ", "WIRE-001"},
		"empty, then keys": {"backlog: [] # none yet\n", "other: [1]\n", "  ", "WIRE-001"},
		"no value":         {"backlog:\n", "", "  ", "WIRE-001"},
		"unindented":       {"backlog:\n- id: WIRE-999\n", "", "", "WIRE-999 WIRE-1000"},
		"deeper":           {"backlog:\n    - id: A\n", "", "    ", "A WIRE-001"},
		"keys after":       {"backlog:\n  - id: A\n", "\n# Old.\narchive:\n  - id: B\n", "  ", "A WIRE-001"},
		"end marker":       {"---\nbacklog:\n- id: A\n", "...\n", "", "A WIRE-001"},
		"CRLF":             {"backlog:\r\n  - id: A\r\n", "other: 1\r\n", "  ", "A WIRE-001"},
		"no final newline": {"backlog:\n  - id: A", "", "  ", "A WIRE-001"},
		"block scalar":     {"backlog:\n  - id: A\n    brief: |\n      # text\n", "", "  ", "A WIRE-001"},
		"duplicate keys":   {"backlog:\n  - id: WIRE-050\n    id: WIRE-004\n", "", "  ", "WIRE-004 WIRE-005"},
		"duplicate lists":  {"backlog:\n  - id: A\nbacklog:\n- id: B\n", "", "", "B WIRE-001"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWireSite(t, idea(story(1), primaryURL))
			s.write(backlogFile, c.before+c.after)
			s.run(0, "--apply")
			eol := `\n`
			if strings.Contains(c.before, "\r") {
				eol = `\r\n`
			}
			block := fmt.Sprintf(`(%[2]s)+(%[1]s# [^\r\n]+%[2]s)+%[1]s- id: WIRE-\d+%[2]s(%[1]s  \w[^\r\n]+%[2]s){10}`, c.indent, eol)
			whole := "^" + regexp.QuoteMeta(strings.Replace(c.before, "[]", "", 1)) + block + regexp.QuoteMeta(c.after) + "$"
			if got := s.read(backlogFile); !regexp.MustCompile(whole).MatchString(got) {
				t.Errorf("backlog = %q", got)
			}
			assert.Equal(t, "ids", s.column("id", 0), c.ids)
			s.wantUntouched(func() { s.run(0, "--apply") })
		})
	}
}

func TestBacklogThatIsBrokenIsLeftAlone(t *testing.T) {
	s := newWireSite(t)
	for _, text := range []string{
		"", "items: []\n", "backlog: soon\n", "backlog: [{id: A}]\n", "backlog:\n  - title: \"open\n", "backlog:\n\t- id: A\n",
		"backlog:\n<<<<<<< HEAD\n  - id: A\n=======\n  - id: B\n>>>>>>> main\n", "backlog:\n  - title: caf\xe9\n",
	} {
		s.write(backlogFile, text)
		s.wantUntouched(func() {
			if got := s.run(1, "--apply").Stderr; !regexp.MustCompile(`backlog\.yml:\d+`).MatchString(got) {
				t.Errorf("%q: the error names no file and line: %s", text, got)
			}
		})
	}
}

func TestBacklogFailedWriteLosesNothing(t *testing.T) {
	s := newWireSite(t)
	s.write(backlogFile, strings.Repeat("# padding\n", 1000)+s.read(backlogFile))
	c := s.cmd("--no-resolve", "--apply")
	c.Path, c.Args = rig.Need(t, "sh"), append([]string{"-c", `ulimit -f 8 && exec "$@"`, "sh", c.Path}, c.Args...)
	s.wantUntouched(func() {
		got := s.runCmd(1, c)
		assert.Contains(t, "stderr", got.Stderr, "backlog.yml", "file too large")
		assert.Lacks(t, "stdout", got.Stdout, "+ WIRE")
	})
	s.wantUntouched(func() {
		for _, flag := range []string{"--summary", "--audit-log"} {
			assert.Contains(t, "stderr", s.run(1, "--apply", flag, "missing/out").Stderr, "missing/out")
		}
	})
	assert.Contains(t, "the next run", s.run(0, "--apply").Stdout, "+ WIRE-008")
}

func TestBacklogKeepsModeAndSymlink(t *testing.T) {
	s := newWireSite(t)
	assert.Must(t, os.Rename(s.path(backlogFile), s.path("real.yml")))
	assert.Must(t, os.Chmod(s.path("real.yml"), 0o660))
	assert.Must(t, os.Symlink("../real.yml", s.path(backlogFile)))
	s.run(0, "--apply")
	target, err := os.Readlink(s.path(backlogFile))
	assert.Must(t, err)
	assert.Equal(t, "link", target, "../real.yml")
	info, err := os.Stat(s.path("real.yml"))
	assert.Must(t, err)
	assert.Equal(t, "mode", info.Mode(), 0o660)
	assert.Contains(t, "real.yml", s.read("real.yml"), "WIRE-010")
}

func TestBacklogConcurrentRuns(t *testing.T) {
	const runs = 8
	var lines, ids, titles []string
	for i := range runs {
		lines, ids, titles = append(lines, idea(story(i), primaryURL)), append(ids, fmt.Sprintf("WIRE-%03d", 8+i)), append(titles, story(i))
	}
	s := newWireSite(t, lines...)
	const filler = 2000 // makes each run long enough to overlap the others
	s.write(backlogFile, s.read(backlogFile)+strings.Repeat("  - id: OLD\n    title: An old item\n", filler))
	files := s.files()
	var started []*rig.Process
	for range runs {
		started = append(started, rig.Start(t, s.cmd("--no-resolve", "--apply", "--max-add", "1")))
	}
	for _, p := range started {
		if got := p.Wait(t); got.Code != 0 {
			t.Errorf("exit %d: %s", got.Code, got.Stderr)
		}
	}
	assert.Equal(t, "ids", s.column("id", siteItems+filler), strings.Join(ids, " "))
	assert.Equal(t, "titles", s.column("title", siteItems+filler), strings.Join(titles, " "))
	assert.Equal(t, "files", s.files(), files)
}
