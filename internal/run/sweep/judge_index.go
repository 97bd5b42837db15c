package sweep

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
)

// git believes the paths in its index. With one such as .git/hooks/pre-commit or ../key,
// "git checkout ." writes that file, and "git commit -a" copies it to where a command can read it.

// putOffIndex leaves an index until the walk has ended. git is to read it, and by then its folder
// has no link or pipe of the command's.
func (s *sweeper) putOffIndex(f *folder, e entry) verdict {
	if !e.kind.IsRegular() || f.hasOtherNames(e.name) || len(f.path) > maxPathBytes/2 {
		return verdict{danger: "git would have used, but cannot be checked"}
	}
	f.keepUnlocked()
	s.indexes = append(s.indexes, f.path)
	return verdict{}
}

func skipsAll(*folder, string) bool { return true }

func (s *sweeper) visitIndex(f *folder) error {
	if !f.has("index") {
		return nil
	}
	scratch, err := os.MkdirTemp(s.scratch, "index")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	index, err := git.OpenIndex(f.path, scratch)
	if err != nil {
		return err
	}
	if v := s.judgeIndex(f.path, index); v.danger != "" {
		return s.disarm(f, &entry{name: "index"}, v)
	}
	return nil
}

func (s *sweeper) judgeIndex(dir string, index git.Index) verdict {
	entries, err := index.Entries()
	if errors.Is(err, git.ErrNoProgram) {
		return verdict{} // Every index would be lost, on a machine that has no git to obey one.
	}
	if err != nil {
		return verdict{danger: "git could not read (git reset makes a new one)"}
	}
	var top string
	if len(s.Untracked) > 0 {
		top = git.WorkTreeOf(dir)
	}
	isHidden := func(name string) bool {
		hasName := func(path string) bool {
			return filepath.Base(path) == filepath.Base(name) && path == filepath.Join(top, name)
		}
		return slices.ContainsFunc(s.Untracked, hasName)
	}
	var kept []git.IndexEntry
	var dropped []string
	for _, e := range entries {
		if isInWorkTree(e.Name) && !isHidden(e.Name) {
			kept = append(kept, e)
		} else {
			dropped = append(dropped, e.Name)
		}
	}
	if len(dropped) == 0 {
		return verdict{}
	}
	rest, err := index.With(kept)
	if err != nil {
		return verdict{danger: "had git track " + listed(dropped) + " (git reset makes a new one)"}
	}
	return verdict{"had git track " + listed(dropped) + " (the rest is kept)", rest}
}

// isInWorkTree reports whether a path in an index is one that git itself would have put there.
func isInWorkTree(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return false
		}
	}
	return true
}
