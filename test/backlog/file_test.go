package backlog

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
			s := rig.NewWireSite(t, rig.Idea(rig.Story(1), rig.PrimaryURL))
			s.Write(rig.BacklogFile, c.before+c.after)
			s.Run(0, "--apply")
			eol := `\n`
			if strings.Contains(c.before, "\r") {
				eol = `\r\n`
			}
			block := fmt.Sprintf(
				`(%[2]s)+(%[1]s# [^\r\n]+%[2]s)+%[1]s- id: WIRE-\d+%[2]s(%[1]s  \w[^\r\n]+%[2]s){10}`,
				c.indent,
				eol,
			)
			whole := "^" + regexp.QuoteMeta(
				strings.Replace(c.before, "[]", "", 1),
			) + block + regexp.QuoteMeta(
				c.after,
			) + "$"
			got := s.Read(rig.BacklogFile)
			if !regexp.MustCompile(whole).MatchString(got) {
				t.Errorf("backlog = %q", got)
			}
			assert.Equal(t, "ids", s.Column("id", 0), c.ids)
			s.WantUntouched(func() { s.Run(0, "--apply") })
		})
	}
}

func TestBacklogThatIsBrokenIsLeftAlone(t *testing.T) {
	s := rig.NewWireSite(t)
	for _, text := range []string{
		"", "items: []\n", "backlog: soon\n", "backlog: [{id: A}]\n", "backlog:\n  - title: \"open\n", "backlog:\n\t- id: A\n",
		"backlog:\n<<<<<<< HEAD\n  - id: A\n=======\n  - id: B\n>>>>>>> main\n", "backlog:\n  - title: caf\xe9\n",
	} {
		s.Write(rig.BacklogFile, text)
		s.WantUntouched(func() {
			got := s.Run(1, "--apply").Stderr
			if !regexp.MustCompile(`backlog\.yml:\d+`).MatchString(got) {
				t.Errorf("%q: the error names no file and line: %s", text, got)
			}
		})
	}
}

func TestBacklogFailedWriteLosesNothing(t *testing.T) {
	s := rig.NewWireSite(t)
	s.Write(rig.BacklogFile, strings.Repeat("# padding\n", 1000)+s.Read(rig.BacklogFile))
	c := s.Cmd("--no-resolve", "--apply")
	c.Args = append([]string{"-c", `ulimit -f 8 && exec "$@"`, "sh", c.Path}, c.Args...)
	c.Path = rig.Need(t, "sh")
	s.WantUntouched(func() {
		got := s.RunCmd(1, c)
		assert.Contains(t, "stderr", got.Stderr, "backlog.yml", "file too large")
		assert.Lacks(t, "stdout", got.Stdout, "+ WIRE")
	})
	s.WantUntouched(func() {
		for _, flag := range []string{"--summary", "--audit-log"} {
			assert.Contains(
				t,
				"stderr",
				s.Run(1, "--apply", flag, "missing/out").Stderr,
				"missing/out",
			)
		}
	})
	assert.Contains(t, "the next run", s.Run(0, "--apply").Stdout, "+ WIRE-008")
}

func TestBacklogKeepsModeAndATrustedLink(t *testing.T) {
	s := rig.NewWireSite(t)
	assert.Must(t, os.Rename(s.Path(rig.BacklogFile), s.Path("real.yml")))
	assert.Must(t, os.Chmod(s.Path("real.yml"), 0o660))
	home := t.TempDir()
	assert.Must(t, os.Symlink(s.Path("real.yml"), home+"/backlog.yml"))
	cmd := s.Cmd("--apply", "--no-resolve", "--backlog", home+"/backlog.yml")
	cmd.Env = append(cmd.Env, "HOME="+home)
	s.RunCmd(0, cmd)
	target, err := os.Readlink(home + "/backlog.yml")
	assert.Must(t, err)
	assert.Equal(t, "link", target, s.Path("real.yml"))
	info, err := os.Stat(s.Path("real.yml"))
	assert.Must(t, err)
	assert.Equal(t, "mode", info.Mode(), 0o660)
	assert.Contains(t, "real.yml", s.Read("real.yml"), "WIRE-010")
}

func TestBacklogConcurrentRuns(t *testing.T) {
	const runs = 8
	var lines, ids, titles []string
	for i := range runs {
		lines = append(lines, rig.Idea(rig.Story(i), rig.PrimaryURL))
		ids = append(ids, fmt.Sprintf("WIRE-%03d", 8+i))
		titles = append(titles, rig.Story(i))
	}
	s := rig.NewWireSite(t, lines...)
	const filler = 2000 // makes each run long enough to overlap the others
	s.Write(
		rig.BacklogFile,
		s.Read(rig.BacklogFile)+strings.Repeat("  - id: OLD\n    title: An old item\n", filler),
	)
	files := s.Files()
	var started []*rig.Process
	for range runs {
		started = append(started, rig.Start(t, s.Cmd("--no-resolve", "--apply", "--max-add", "1")))
	}
	for _, p := range started {
		got := p.Wait(t)
		if got.Code != 0 {
			t.Errorf("exit %d: %s", got.Code, got.Stderr)
		}
	}
	assert.Equal(t, "ids", s.Column("id", rig.SiteItems+filler), strings.Join(ids, " "))
	assert.Equal(t, "titles", s.Column("title", rig.SiteItems+filler), strings.Join(titles, " "))
	assert.Equal(t, "files", s.Files(), files)
}
