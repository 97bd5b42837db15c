package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// resolve follows a path from a folder. It returns "" if that passes a link in a swept folder,
// since a later command could change where that leads.
func (s *sweeper) resolve(folder, path string) string {
	r, err := safepath.Resolve(git.PathFrom(folder, path))
	if err != nil || slices.ContainsFunc(r.Links, func(l safepath.Link) bool { return s.isSwept(l.Path) }) {
		return ""
	}
	return r.Real
}

func (s *sweeper) isSwept(path string) bool { return isWithinAny(path, s.Roots) }

func isWithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return safepath.Within(path, folder) })
}

// leadsWithin reports whether a file that names a path names one that an honest git would.
func (s *sweeper) leadsWithin(f *folder, r role, text []byte) bool {
	line := strings.TrimRight(string(text), "\r\n")
	if strings.ContainsRune(line, 0) {
		return false // git would read only a part of it.
	}
	switch r {
	case gitFile:
		target, isWellFormed := strings.CutPrefix(line, "gitdir: ")
		if !isWellFormed {
			return true // Some caches have an empty one, to stop git's search.
		}
		dir := s.resolve(f.path, target)
		// The user may have added a worktree of another repository meanwhile.
		return s.isSwept(dir) || dir != "" && git.WorkTreeOf(dir) == f.path
	case commondir:
		isWorktrees := line == "../.." && f.parent.name == "worktrees" && git.IsRepository(filepath.Dir(f.parent.path))
		return isWorktrees || string(text) == git.SameFolder
	case backPointer:
		dotGit := s.resolve(f.path, line)
		_, err := os.Lstat(filepath.Dir(dotGit))
		// A worktree in a private folder has gone with it.
		return s.isSwept(dotGit) || err != nil || git.Follow(dotGit, "gitdir: ") == f.path
	default: // Each line of alternates must name the objects of a repository that the command saw.
		return !slices.ContainsFunc(strings.Split(line, "\n"), func(target string) bool {
			objects := s.resolve(f.parent.path, target)
			return strings.HasPrefix(target, `"`) || !isWithinAny(objects, s.Shown) ||
				filepath.Base(objects) != "objects" || !git.IsRepository(filepath.Dir(objects))
		})
	}
}
