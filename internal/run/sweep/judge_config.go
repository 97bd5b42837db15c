package sweep

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
)

// gitFolderOf returns the git folder that a config in f belongs to.
func gitFolderOf(f *folder) string {
	if f.name == git.HoldFolder && f.parent.isGit {
		return f.parent.path
	}
	return f.path
}

// judgeConfig keeps the harmless settings of a config or a .gitmodules, and drops the rest.
func (s *sweeper) judgeConfig(f *folder, text []byte) verdict {
	settings, err := git.ParseConfig(text)
	if err != nil {
		return verdict{danger: "git could not read"}
	}
	dir := gitFolderOf(f)
	var kept git.Config
	var dropped []string
	for _, one := range settings {
		isTheUsers := s.Stamps[stampOfSetting(dir, one)]
		if isTheUsers || one.IsHarmless() || s.namesOwnWorkTree(dir, one) || s.isPartialClone(settings, one) {
			kept = append(kept, one)
		} else {
			dropped = append(dropped, one.Key)
		}
	}
	if len(dropped) == 0 {
		return verdict{}
	}
	return verdict{"set " + listed(dropped) + " (the rest is kept)", []byte(kept.Text())}
}

func stampOfSetting(dir string, s git.Setting) digest { return digestOf(dir, s.Key, s.Value) }

// namesOwnWorkTree reports whether a setting is a submodule's core.worktree, as git writes it.
// Any other would let a checkout there write the command's files over protected ones.
func (s *sweeper) namesOwnWorkTree(dir string, one git.Setting) bool {
	if one.Key != "core.worktree" || !inModules.MatchString(dir) {
		return false
	}
	top := s.resolve(dir, one.Value)
	if !s.isSwept(top) || strings.Contains(top+"/", "/.git/") {
		return false
	}
	// git leaves the setting when it removes the submodule's folder.
	if _, err := os.Lstat(top); errors.Is(err, fs.ErrNotExist) {
		return !s.finder.settings.has(filepath.Dir(top), filepath.Base(top)) && !strings.HasPrefix(filepath.Base(top), ".")
	}
	return git.Follow(top+"/.git", "gitdir: ") == dir
}

// isPartialClone reports whether a setting is one by which git fetches missing objects unasked,
// from where the command could fetch them too.
func (s *sweeper) isPartialClone(all git.Config, one git.Setting) bool {
	if !slices.Contains([]string{"remote.*.promisor", "remote.*.partialclonefilter", "extensions.partialclone"}, one.Form()) {
		return false
	}
	key := one.Key[:strings.LastIndex(one.Key, ".")] + ".url"
	if one.Key == "extensions.partialclone" {
		key = "remote." + one.Value + ".url"
	}
	isFar := func(url git.Setting) bool {
		isLocal := strings.HasPrefix(strings.TrimPrefix(url.Value, "file://"), "/")
		return url.Key == key && !isLocal && !s.reaches(url.Value)
	}
	return all.Get(key) != "" && !slices.ContainsFunc(all, isFar)
}
