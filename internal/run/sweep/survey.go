package sweep

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
)

// A Survey is what the walks at a run's start have found.
type Survey struct {
	GitFolders []GitFolder // Each comes before those below it.
	Settings   []string    // They include each link in the place of a folder that would hold some.
	Dotenvs    []string    // everything named .env or .env.* that is no folder
	// SetAside are the configs that a sweep has renamed, which may have the user's logins.
	SetAside []string
	// Unlistable are other users' folders in which a command could write, but no sweep could look.
	Unlistable []string

	rules  Rules
	finder finder
	stamps map[digest]string // the path that each is of
	// others are the records of the runs that had begun before the walks.
	others []record
}

// A GitFolder is a folder that git would take for a repository, or for a linked worktree's.
type GitFolder struct {
	Path string
	// Fetched says that it lies among [Rules.Packages] or [Rules.Caches].
	Fetched bool
	// Spoilt says that it has only a config. No sweep has judged that, so nothing in it is to be believed.
	Spoilt bool
}

// NewSurvey returns a survey that has found nothing yet.
func NewSurvey(rules Rules) *Survey {
	return &Survey{rules: rules, finder: newFinder(rules), stamps: map[digest]string{}, others: readRecords()}
}

// Walk adds what lies below a real path, less the folders that it skips.
func (s *Survey) Walk(root string, skips func(path string) bool) error {
	skipsEntry := func(f *folder, name string) bool { return skips(f.pathOf(name)) }
	unlistable := func(path string) { s.Unlistable = append(s.Unlistable, path) }
	return visitor{visit: s.visit, skips: skipsEntry, unlistable: unlistable}.walk(root)
}

// AddFile adds a file or link that is shown without its folder.
func (s *Survey) AddFile(path string) {
	if info, err := os.Lstat(path); err == nil && isDotenv(entry{info.Name(), info.Mode().Type()}) {
		s.Dotenvs = append(s.Dotenvs, path)
	}
}

// Trust notes the user's own settings in a git folder, which no sweep is to drop.
func (s *Survey) Trust(dir string, config git.Config) {
	for _, one := range config {
		s.stamps[stampOfSetting(dir, one)] = filepath.Join(dir, "config")
	}
}

// usersStamps leaves out whatever the command of another run may have made. That run's sweep is
// not enough, since this run's command could hide the thing from it for a while.
func (s *Survey) usersStamps() map[digest]bool {
	others := slices.Concat(s.others, readRecords())
	stamps := map[digest]bool{}
	for stamp, path := range s.stamps {
		isNewTo := func(r record) bool {
			return isWithinAny(path, r.Roots) && !isWithinAny(path, r.Opened) && !r.Stamps[stamp]
		}
		if !slices.ContainsFunc(others, isNewTo) {
			stamps[stamp] = true
		}
	}
	return stamps
}

func (s *Survey) visit(f *folder) error {
	s.finder.locate(f)
	// No program reaches a longer path, and no mount does.
	add := func(list *[]string, name string) {
		if path := f.pathOf(name); len(path) < maxPathBytes {
			*list = append(*list, path)
			f.keepUnlocked()
		}
	}
	if (f.isGit || hasGitConfig(f)) && len(f.path) < maxPathBytes/2 {
		s.GitFolders = append(s.GitFolders, GitFolder{Path: f.path, Fetched: f.inFetched, Spoilt: !f.isGit})
		f.keepUnlocked()
	}
	if f.isGit {
		s.stamps[stampOfGitFolder(f.path)] = f.path
	}
	if f.top == f.path {
		s.stamps[f.topStamp] = f.path
	}
	for _, e := range f.entries {
		if isDotenv(e) && !f.inPackages {
			add(&s.Dotenvs, e.name)
		}
		if name, _, isAside := strings.Cut(e.name, disarmedMark); isAside && slices.Contains(git.ConfigNames, name) {
			add(&s.SetAside, e.name)
		}
		r := s.finder.roleOf(f, e)
		if r != noRole {
			s.stamps[stampOf(f, e.name)] = f.pathOf(e.name)
		}
		if r == setting || r == submodules {
			add(&s.Settings, e.name)
		}
	}
	return nil
}

// hasGitConfig finds a git folder that a command has spoilt, so that the next run would show its logins.
func hasGitConfig(f *folder) bool {
	if f.name == git.HoldFolder && f.inGit {
		return false
	}
	return slices.ContainsFunc(f.entries, func(e entry) bool {
		if e.name != "config" || e.kind.IsDir() {
			return e.name == "config.worktree"
		}
		text, _ := f.read(e.name) // No config of git's is too large.
		return bytes.Contains(text, []byte("repositoryformatversion")) || git.IsHoldLink(e.name, f.readLink(e.name))
	})
}

func isDotenv(e entry) bool {
	return (e.name == ".env" || strings.HasPrefix(e.name, ".env.")) && !e.kind.IsDir()
}
