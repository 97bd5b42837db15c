package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A verdict is on an entry that is new or has changed. The zero value leaves it alone.
type verdict struct {
	danger string // completes "FILE, which ..."
	rest   []byte // is to take its place, if not nil
}

var (
	// execLine takes the blanks that git skips before a step.
	execLine = regexp.MustCompile(`(?m)^[ \t\r]*(exec|x)\b`)
	// plainOptions name no strategy but git's own, and no file.
	plainOptions = regexp.MustCompile(`^(\s|\[options\]|(strategy = )?(ort|recursive|resolve|octopus|ours|subtree)\n` +
		`|(no-commit|edit|allow-[a-z-]+|[a-z]+-redundant-commits|signoff|record-origin|mainline|strategy-option|` +
		`default-msg-cleanup) = [\w=-]+\n|'(-[pC]\d+|--whitespace=[a-z-]+|--ignore-[a-z-]+|--reject|-q)')*$`)
)

func unlessHarmless(isHarmless bool, danger string) verdict {
	if isHarmless {
		return verdict{}
	}
	return verdict{danger: danger}
}

func (s *sweeper) judge(f *folder, e entry, r role) verdict {
	switch r {
	case setting:
		return unlessHarmless(s.isCopy(f, e) || s.hasNoHookToObeyIt(f, e), "a program could have obeyed unasked")
	case link:
		// Only at the top of a git folder does a link like a hold's lead to a file that is judged too.
		isAtTop := f.isGit || slices.Contains(s.Held, f.path)
		return unlessHarmless(isAtTop && git.IsHoldLink(e.name, f.readLink(e.name)), "git would have followed")
	case gitIndex:
		return s.putOffIndex(f, e)
	}
	text, isReadable := f.read(e.name)
	if !isReadable || len(f.path) > maxPathBytes {
		return verdict{danger: "git would have used, but is no small and readable file"}
	}
	if f.hasOtherNames(e.name) {
		return verdict{danger: "git would have used, but could be changed through a hard link"}
	}
	switch r {
	case config, submodules:
		return s.judgeConfig(f, text)
	case hook:
		return unlessHarmless(git.IsLFSHook(text), "git would have run")
	case todo:
		if execLine.Match(text) {
			return verdict{"had commands for git rebase to run", execLine.ReplaceAll(text, []byte("# $1"))}
		}
		return verdict{}
	case options:
		return unlessHarmless(plainOptions.Match(text), "had options that could make git run or write something")
	case conflicts:
		return unlessHarmless(len(text) == 0, "named files for git rerere to copy into the repository")
	default:
		return unlessHarmless(s.leadsWithin(f, r, text), "would have led git elsewhere")
	}
}

// gitFolderOf returns the git folder that a config in f belongs to.
func gitFolderOf(f *folder) string {
	if f.name == git.HoldFolder && f.parent.isGit {
		return f.parent.path
	}
	return f.path
}

func (s *sweeper) judgeConfig(f *folder, text []byte) verdict {
	settings, err := git.ParseConfig(text)
	if err != nil {
		return verdict{danger: "git could not read"}
	}
	dir := gitFolderOf(f)
	var kept git.Config
	var dropped []string
	for _, one := range settings {
		if one.IsHarmless() || s.Stamps[stampOfSetting(dir, one)] || s.namesOwnWorkTree(dir, one) || s.isPartialClone(settings, one) {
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
		return string(text) == git.SameFolder ||
			line == "../.." && f.parent.name == "worktrees" && git.IsRepository(filepath.Dir(f.parent.path))
	case backPointer:
		dotGit := s.resolve(f.path, line)
		_, err := os.Lstat(filepath.Dir(dotGit))
		// A worktree in a private folder has gone with it.
		return s.isSwept(dotGit) || err != nil || git.Follow(dotGit, "gitdir: ") == f.path
	default:
		return !slices.ContainsFunc(strings.Split(line, "\n"), func(target string) bool {
			objects := s.resolve(f.parent.path, target)
			return strings.HasPrefix(target, `"`) || !isWithinAny(objects, s.Shown) ||
				filepath.Base(objects) != "objects" || !git.IsRepository(filepath.Dir(objects))
		})
	}
}

// isCopy reports whether a new work tree has a setting just as the user's checkout has it,
// which is what "git worktree add" and a clone of that checkout give.
func (s *sweeper) isCopy(f *folder, e entry) bool {
	if !s.isInNewWorkTree(f) {
		return false
	}
	isCopy := true
	return s.finder.eachFile(f, e, f.top, func(d digest) { isCopy = isCopy && s.Stamps[d] }) && isCopy
}

// hasNoHookToObeyIt reports whether an entry is a hook manager's, in a new repository. Its hooks
// do not outlast the sweep.
func (s *sweeper) hasNoHookToObeyIt(f *folder, e entry) bool {
	_, isAwaited := s.awaited[f.path][e.name]
	return s.isInNewWorkTree(f) && !s.mayHaveHooks(f) && !isAwaited && s.finder.hookSettings.has(f.path, e.name)
}

// eachFile gives the digest of each file at or below an entry, with its path from top. It reports
// whether they could all be read.
func (n finder) eachFile(f *folder, e entry, top string, use func(digest)) (complete bool) {
	path := strings.TrimPrefix(f.pathOf(e.name), top)
	switch {
	case e.kind == fs.ModeSymlink:
		// What a link leads to is judged only if that is a setting too.
		target := filepath.Join(f.path, f.readLink(e.name))
		use(digestOf("link", path, f.readLink(e.name)))
		return n.settings.has(filepath.Dir(target), filepath.Base(target))
	case !e.kind.IsDir():
		content, isReadable := f.read(e.name)
		use(digestOf("file", path, string(content)))
		return isReadable && !f.hasOtherNames(e.name)
	case f.depth > openDepth:
		return false
	}
	below, _ := f.open(e.name) // It is then not complete.
	if below == nil {
		return false
	}
	defer below.close()
	complete = true
	for _, e := range below.entries {
		complete = n.eachFile(below, e, top, use) && complete
	}
	return complete
}

// listed names a few things in a message.
func listed(names []string) string {
	const most, nameBytes = 6, 80
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, safetext.Cut(git.WithoutURLLogins(name), nameBytes))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
