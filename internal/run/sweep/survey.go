package sweep

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
)

// A Survey is what the walks at a run's start have found.
type Survey struct {
	GitFolders []GitFolder // a folder before those below it
	Settings   []string    // also each link in the place of a folder that would hold some
	Dotenvs    []string    // all but folders that is named .env or .env.*
	// SetAside are the configs that a sweep has renamed, which may have the user's logins.
	SetAside []string

	rules  Rules
	finder finder
	stamps map[digest]bool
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
	return &Survey{rules: rules, finder: newFinder(rules), stamps: map[digest]bool{}}
}

// Walk adds what lies below a real path, less the folders that it skips.
func (s *Survey) Walk(root string, skips func(path string) bool) error {
	skipsEntry := func(f *folder, name string) bool { return skips(f.pathOf(name)) }
	return visitor{visit: s.visit, skips: skipsEntry}.walk(root)
}

// AddFile adds a file or link that is shown without its folder.
func (s *Survey) AddFile(path string) {
	if info, err := os.Lstat(path); err == nil && isDotenv(entry{info.Name(), info.Mode().Type()}) {
		s.Dotenvs = append(s.Dotenvs, path)
	}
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
		s.stamps[stampOfGitFolder(f)] = true
	}
	if f.top == f.path {
		s.stamps[f.topStamp] = true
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
			s.stamps[stampOf(f, e.name)] = true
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
