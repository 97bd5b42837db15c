package sweep

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/run/git"
)

// Names are the ends of paths, in lower case, such as .envrc or .claude/hooks.
type Names []string

// Rules say which names matter.
type Rules struct {
	// Settings are what a program obeys unasked.
	Settings Names
	// HookSettings are those of them that only a repository's hooks obey.
	HookSettings Names
	// Below Packages and Caches lies what tools fetch and remove at will. There, only git folders
	// matter, and below Caches also .env files.
	Packages, Caches Names
}

// A role is why an entry could make a program do something unasked.
type role uint8

const (
	noRole role = iota
	setting
	submodules // .gitmodules
	gitFile    // a .git that is no folder
	link       // in a git folder, as is each of the rest
	config
	hook
	commondir
	backPointer // a linked worktree's gitdir
	alternates
	todo      // the steps of an unfinished rebase
	options   // those of an unfinished rebase, cherry-pick or am
	conflicts // the files whose content rerere saves at the next commit
	gitIndex  // the index, or a shared part of it
)

// gitRoles are by the path within a git folder.
var gitRoles = map[string]role{
	"config":                            config,
	"config.worktree":                   config,
	git.HoldFolder + "/config":          config,
	git.HoldFolder + "/config.worktree": config,
	"commondir":                         commondir,
	"gitdir":                            backPointer,
	"objects/info/alternates":           alternates,
	"rebase-merge/git-rebase-todo":      todo,
	"rebase-merge/strategy":             options,
	"rebase-apply/apply-opt":            options,
	"sequencer/opts":                    options,
	"merge_rr":                          conflicts,
	"index":                             gitIndex,
}

// inModules matches the path of a submodule's git folder.
var inModules = regexp.MustCompile(`\.git/(worktrees/[^/]+/)?modules/`)

// A place is what a folder is, and what it lies in.
type place struct {
	name       string // in lower case, since a file system may ignore case
	isGit      bool
	inGit      bool
	inDotGit   bool
	inPackages bool
	inFetched  bool   // in Packages or Caches
	top        string // of the nearest work tree, or ""
	topStamp   digest // changes if that work tree gets another repository

	// Only a sweep sets the rest.
	inNewGit    bool // The command has made git look at what is here.
	sharesHooks bool // The nearest work tree may have the hooks of a repository of the user's.
}

// A finder gives entries their roles. The walks at a run's start and end use the same one.
type finder struct {
	settings, hookSettings, packages, caches index
	leadsToSettings                          map[string]bool // such as .claude
}

// An index has names by their last part.
type index map[string]Names

func newIndex(names Names) index {
	x := index{}
	for _, name := range names {
		x[filepath.Base(name)] = append(x[filepath.Base(name)], name)
	}
	return x
}

// has reports whether an entry of a folder is among the names.
func (x index) has(folder, name string) bool {
	return slices.ContainsFunc(x[name], func(end string) bool {
		return end == name || strings.HasSuffix(strings.ToLower(folder)+"/"+name, "/"+end)
	})
}

func newFinder(rules Rules) finder {
	n := finder{
		settings:        newIndex(rules.Settings),
		hookSettings:    newIndex(rules.HookSettings),
		packages:        newIndex(rules.Packages),
		caches:          newIndex(rules.Caches),
		leadsToSettings: map[string]bool{},
	}
	for _, name := range rules.Settings {
		n.leadsToSettings[filepath.Dir(name)] = true
	}
	return n
}

// locate sets a folder's place.
func (n finder) locate(f *folder) {
	f.place = f.parent.place
	f.name = strings.ToLower(filepath.Base(f.path))
	var hasHead, hasCommondir, hasObjects, hasRefs, hasDotGit bool
	for _, e := range f.entries {
		hasHead = hasHead || strings.EqualFold(e.name, "HEAD")
		hasCommondir = hasCommondir || strings.EqualFold(e.name, "commondir")
		hasObjects = hasObjects || strings.EqualFold(e.name, "objects")
		hasRefs = hasRefs || strings.EqualFold(e.name, "refs")
		hasDotGit = hasDotGit || strings.EqualFold(e.name, ".git")
	}
	// The file system says whether a .GIT is what git would open.
	if hasDotGit && f.has(".git") {
		text, _ := f.read(".git") // A folder has none.
		f.top = f.path
		f.topStamp = digestOf(f.path, string(text))
	}
	isRoot := f.depth == 1
	f.isGit = f.name == ".git" || hasHead && (hasCommondir || hasObjects && hasRefs)
	f.inDotGit = f.inDotGit || f.name == ".git" || isRoot && strings.Contains(f.path, "/.git/")
	f.inGit = f.inGit || f.isGit || f.inDotGit
	f.inPackages = f.inPackages || n.packages.has(f.parent.path, f.name)
	// The user's own project may be named as a cache is.
	f.inFetched = f.inFetched || f.inPackages || !isRoot && n.caches.has(f.parent.path, f.name)
}

func (n finder) roleOf(f *folder, e entry) role {
	name := strings.ToLower(e.name)
	isLink := e.kind == fs.ModeSymlink
	switch {
	case name == ".git" && !e.kind.IsDir():
		return gitFile
	case f.inGit && (isLink || e.kind == fs.ModeNamedPipe):
		return link
	case f.name == "hooks" && f.parent.isGit && slices.Contains(git.HookNames, name):
		return hook
	case f.isGit && strings.HasPrefix(name, "sharedindex.") && !e.kind.IsDir():
		return gitIndex
	}
	if r := gitRoleOf(f, name); r != noRole && !e.kind.IsDir() {
		return r
	}
	switch {
	case f.inFetched || f.inDotGit:
		return noRole
	case name == ".gitmodules":
		return submodules
	case n.settings.has(f.path, name) || isLink && n.leadsToSettings[name]:
		return setting
	}
	return noRole
}

// gitRoleOf tries each git folder above, since a command could make one inside another to mislead it.
func gitRoleOf(f *folder, path string) role {
	const deepest = 3
	for i := 0; i < deepest && f.inGit; i++ {
		if r := gitRoles[path]; f.isGit && r != noRole {
			return r
		}
		path = f.name + "/" + path
		f = f.parent
	}
	return noRole
}

// A digest stands for some content in the journal, which is to hold no login.
type digest [sha256.Size]byte

func digestOf(parts ...string) digest { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }

// stampOfGitFolder is in a survey for each one that it found.
func stampOfGitFolder(path string) digest { return digestOf("git", path) }

// stampOf changes with any change to an entry, even a rename there and back. No command can set a ctime.
func stampOf(f *folder, name string) digest {
	stat, _ := f.stat(name)    // One that has gone has the stamp of none that exists.
	content, _ := f.read(name) // Some file systems keep times only to the second.
	return digestOf(f.pathOf(name), fmt.Sprint(stat.Ino, stat.Ctim), string(content))
}
