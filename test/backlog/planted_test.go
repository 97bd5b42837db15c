package backlog

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNoPathLeadsThroughAPlantedLink(t *testing.T) {
	const private = "backlog: []\n"
	target := rig.WriteFile(t, ".profile", private)
	s := rig.NewWireSite(t)
	assert.Must(t, os.Symlink(target, s.Path("link")))
	assert.Must(t, os.Symlink(filepath.Dir(target), s.Path("folder")))
	refused := func(flag, path, cause string) {
		t.Helper()
		status := 1
		if flag == "--sources" || flag == "--policy" {
			status = 2
		}
		assert.Contains(t, flag+" "+path, s.Run(status, "--apply", flag, s.Path(path)).Stderr, cause, "hint: ")
		assert.Equal(t, "the file after "+flag, rig.ReadFile(t, target), private)
	}

	const planted = "a symbolic link that a command could have put there"
	for _, flag := range []string{"--summary", "--audit-log", "--backlog", "--ideas", "--sources", "--policy", "--seen"} {
		refused(flag, "link", planted)
		refused(flag, "folder/.profile", planted)
	}
	refused("--posts", "folder", planted)

	assert.Must(t, os.Link(target, s.Path("hard")))
	refused("--summary", "hard", "another hard link")
	refused("--audit-log", "hard", "another hard link")
}
