package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/backlog"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	ideasFile   = "_data/wire/ideas.jsonl"
	backlogFile = "_data/backlog.yml"
	sourceURL   = "https://www.heronworks.test/bulletin/"
)

func sampleSite(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	assert.Must(t, os.CopyFS(dir, os.DirFS("../testdata/site")))
	return dir
}

func apply(t *testing.T, site string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Cmd{Path: rig.Binary(t, "build-backlog"), Args: []string{"--apply", "--no-resolve"}, Dir: site})
}

func TestEndlessBacklogInputs(t *testing.T) {
	for name, tt := range map[string]struct {
		file, start, filler string
		limit, code         int
		message             string
	}{
		"one line of ideas": {ideasFile, "", "a", 64 * mib, 1, "limit of 64 MiB"},
		"many proposals":    {ideasFile, "", "{}\n", 10_000 * 3, 1, "line 10001 is past the limit of 10000 proposals"},
		"sources":           {"_data/wire/sources.yml", "", "# filler\n", 8 * mib, 2, "limit of 8 MiB"},
		"backlog":           {backlogFile, "backlog:\n", "# filler\n", 16 * mib, 1, "limit of 16 MiB"},
		"front matter":      {"pages/_posts/wire/long.md", "---\n", "# filler\n", 256 * kib, 0, "first 256 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			site := sampleSite(t)
			taken := endless(t, filepath.Join(site, tt.file), tt.start, tt.filler)
			wantExit(t, apply(t, site), tt.code, filepath.Base(tt.file), tt.message)
			wantTaken(t, taken, tt.limit, tt.limit+pipeSlack+256*kib) // and a line's buffer
		})
	}
}

// The entry is what is large here: under the race detector, a full backlog takes too long to read.
func TestBacklogCannotGrowPastItsLimit(t *testing.T) {
	file, err := backlog.Read(rig.WriteFile(t, "backlog.yml", "backlog: []\n"))
	assert.Must(t, err)
	_, err = file.Append([]*backlog.Proposal{{Title: "A title", Brief: strings.Repeat("a", 16*mib)}})
	assert.Contains(t, "the output", fmt.Sprint(err), "would grow past the limit of 16 MiB")
}

func TestLongestProposal(t *testing.T) {
	idea := func(urlLength, padding int) string {
		return fmt.Sprintf(`{"title":%q,"brief":%q,"source_url":%q%*s}`+"\n", strings.Repeat("é", 500),
			strings.Repeat("é", 10_000), sourceURL+strings.Repeat("a", urlLength-len(sourceURL)), padding, "")
	}
	fill := 256*kib - len(idea(8000, 0)) + len("\n")
	site := sampleSite(t)
	assert.Must(t, os.WriteFile(filepath.Join(site, ideasFile), []byte(idea(8001, 0)+idea(8000, fill+2)+idea(8000, fill)), 0o600))
	r := apply(t, site)
	wantExit(t, r, 0, ":1: rejected: invalid_proposal: source_url", ":2: rejected: invalid_proposal: the line is longer than 256 KiB")
	assert.Contains(t, "the output", r.Stdout, "new=1")
}
