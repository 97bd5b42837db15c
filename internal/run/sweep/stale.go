package sweep

import (
	"os"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// Protected are the paths in a checkout that the command cannot change, though it can change the index.
type Protected struct {
	Checkout git.Checkout
	Paths    []string
	Blobs    map[string]git.Blob // what the index had at or below them at the start
}

// reportStale names each protected file that git has left as it was when it changed to another
// commit. "git switch" then succeeds, and the user's next commit would undo that file's change.
func (s *sweeper) reportStale(p Protected) {
	blobs, err := p.Checkout.Tracked(p.Paths...)
	if err != nil {
		return // The user may have removed the checkout.
	}
	var stale []string
	for path, blob := range blobs {
		if blob == p.Blobs[path] {
			continue
		}
		// A file that matches was changed from outside.
		if content, err := file.Read(path, git.MaxConfigMiB); err != nil || !blob.Is(content) {
			stale = append(stale, path)
		}
	}
	for path := range p.Blobs {
		if _, err := os.Lstat(path); err == nil && blobs[path] == "" {
			stale = append(stale, path)
		}
	}
	if len(stale) > 0 {
		s.say("git could not update what is protected, so git status shows it as changed: %s; "+
			"read git diff, then restore or remove it yourself", listed(stale))
	}
}
