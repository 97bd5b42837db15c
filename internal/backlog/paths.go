package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// Prepare fills in the default paths, and empties an earlier summary. It catches the typos
// that would look like a day without news or would overwrite an input.
func (b *Build) Prepare() error {
	if b.OffSite && len(b.Seen) == 0 {
		return hint.New("--off-site needs --seen", "give --seen the --audit-log of the scout's run")
	}
	if !file.IsFolder(b.Root) {
		return fmt.Errorf("--root: %q is not a folder", b.Root)
	}
	if b.Posts != "" && !file.IsFolder(b.Posts) {
		return fmt.Errorf("--posts: %q is not a folder", b.Posts)
	}
	b.Ideas = cmp.Or(b.Ideas, filepath.Join(b.Root, "_data/wire/ideas.jsonl"))
	b.Backlog = cmp.Or(b.Backlog, filepath.Join(b.Root, "_data/backlog.yml"))
	b.Sources = cmp.Or(b.Sources, filepath.Join(b.Root, "_data/wire/sources.yml"))
	b.Posts = cmp.Or(b.Posts, filepath.Join(b.Root, "pages/_posts/wire"))
	if slices.Contains(b.Seen, "") {
		return errors.New("--seen: the file name is empty")
	}
	if err := b.checkOutputs(); err != nil {
		return err
	}
	b.clearSummary()
	return nil
}

func (b *Build) checkOutputs() error {
	// --audit-log only appends, so it may name a log that is read.
	for _, log := range b.Seen {
		if sameFile(b.Summary, log) {
			return fmt.Errorf("%s is given to --seen, and --summary would overwrite it", log)
		}
	}
	paths := []string{b.Summary, b.AuditLog, b.Ideas, b.Backlog, b.Sources, b.Policy}
	for i, output := range paths[:2] {
		for _, other := range paths[i+1:] {
			if sameFile(output, other) {
				return fmt.Errorf("%s is given for two purposes, and writing one would spoil the other", output)
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return a != "" && a == b
	}
	return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}
