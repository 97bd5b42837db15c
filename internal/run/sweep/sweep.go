// Package sweep disarms the hooks and settings that a command has made where no mount could stop it.
//
// A [Survey] notes what is there at a run's start, and a [Journal] keeps that where the next run
// finds it after a kill. At the end, sweep.go walks the writable folders again. suspect.go says
// which entries matter, and the files judge*.go which of the new ones are harmless. The rest are renamed.
// carry.go then keeps what is harmless in the command's private copies of git's files.
// recover.go does all that for a run that was killed, from the record (record.go) that it left in
// the state folder (state.go).
package sweep

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const (
	// disarmedMark goes into the new name. No branch has a ~, so git can never be led to use that name.
	disarmedMark = ".disarmed~"
	// maxReports keeps a command from burying the other messages.
	maxReports = 20
)

// A sweeper is one sweep.
type sweeper struct {
	*record
	finder  finder
	scratch string // is a folder that goes with the journal
	reaches func(url string) bool
	say     safetext.Printer
	awaited map[string]map[string]bool // by folder and name: true at the end of an awaited path
	indexes []string                   // the git folders whose index is still to be judged
	count   int
	// hasDisarmedClone says that a setting was disarmed in a new work tree, which may well track it.
	hasDisarmedClone bool
}

// awaitedByFolder returns each name on the way to the paths, by its folder. It is true at a path's end.
func awaitedByFolder(paths []string) map[string]map[string]bool {
	awaited := map[string]map[string]bool{}
	for _, end := range paths {
		for path := end; path != "/"; path = filepath.Dir(path) {
			folder := filepath.Dir(path)
			if awaited[folder] == nil {
				awaited[folder] = map[string]bool{}
			}
			awaited[folder][filepath.Base(path)] = slices.Contains(paths, path)
		}
	}
	return awaited
}

func (j *Journal) sweep() error {
	r := &j.record
	s := &sweeper{
		record:  r,
		finder:  newFinder(r.Rules),
		scratch: j.path,
		reaches: j.Reaches,
		say:     j.Say,
		awaited: awaitedByFolder(r.Awaited),
	}
	var err error
	for _, root := range r.Roots {
		err = cmp.Or(err, visitor{visit: s.visit, skips: s.skips}.walk(root))
	}
	for _, dir := range slices.Compact(s.indexes) {
		err = cmp.Or(err, visitor{visit: s.visitIndex, skips: skipsAll}.walk(dir))
	}
	if s.count > maxReports {
		s.say("disarmed %d more; to list them all: find %s -name '*%s*'", s.count-maxReports, words(r.Roots...), disarmedMark)
	}
	if s.hasDisarmedClone {
		s.say("in a clone or submodule, git shows what was disarmed as deleted; do not commit that")
	}
	for _, p := range r.Protected {
		s.reportStale(p)
	}
	return cmp.Or(err, s.carry())
}

// skips reports whether an entry had a mount of its own all along, so that any change is the user's.
// In a new git folder that proves nothing: an earlier command can have left it there, to be
// mounted while it was still harmless.
func (s *sweeper) skips(f *folder, name string) bool {
	inode, isMounted := s.Inodes[f.pathOf(name)]
	if !isMounted || f.inNewGit {
		return false
	}
	stat, err := f.stat(name)
	return err == nil && stat.Ino == inode
}

func (s *sweeper) visit(f *folder) error {
	s.locate(f)
	err := s.unmakeGitFolder(f)
	// The way to the other roots and to the held folders is needed after this walk.
	locksARootIn := f.lockedMode != nil && holdsAny(f.path, s.Roots)
	if locksARootIn || slices.Contains(s.Held, f.path) {
		f.unlock()
		f.keepUnlocked()
	}
	awaited := s.awaited[f.path]
	for i, e := range f.entries {
		r := s.finder.roleOf(f, e)
		isEnd, isOnTheWay := awaited[e.name]
		isNewHookFolder := s.isNewHookFolder(f, e)
		divertsAwaited := isOnTheWay && e.kind == fs.ModeSymlink
		if isEnd || divertsAwaited || isNewHookFolder {
			r = setting
		}
		// An old folder is new as a folder of hooks, once the command has made git look there.
		if r == noRole || !isNewHookFolder && s.isTheUsers(f, e, r) {
			continue
		}
		if v := s.judge(f, e, r); v.danger != "" {
			err = cmp.Or(err, s.disarm(f, &f.entries[i], v))
			s.hasDisarmedClone = s.hasDisarmedClone || r == setting && s.isInNewWorkTree(f)
		}
	}
	return err
}

// locate sets a folder's place, with what is new about it.
func (s *sweeper) locate(f *folder) {
	s.finder.locate(f)
	if f.top == f.path {
		text, _ := f.read(".git") // A folder has none.
		target, isFile := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), "gitdir: ")
		dir := s.resolve(f.path, target)
		isLinked := strings.EqualFold(filepath.Base(filepath.Dir(dir)), "worktrees")
		f.sharesHooks = isFile && (isLinked || s.Stamps[stampOfGitFolder(dir)])
	}
	f.inNewGit = f.inNewGit || s.isNewGitFolder(f) || f.sharesHooks && s.isInNewWorkTree(f)
}

func (s *sweeper) isNewGitFolder(f *folder) bool {
	return f.isGit && !s.Stamps[stampOfGitFolder(f.path)]
}

// unmakeGitFolder takes the HEAD from a folder that the command has made a git folder, if it has
// links to hidden files. They would be disarmed, and the next run would show what they led to.
func (s *sweeper) unmakeGitFolder(f *folder) (err error) {
	if !s.isNewGitFolder(f) || !holdsAny(f.path, s.Links) {
		return nil
	}
	for i, e := range f.entries {
		if strings.EqualFold(e.name, "HEAD") {
			err = cmp.Or(err, s.disarm(f, &f.entries[i], verdict{danger: "made git take a folder of yours for a repository"}))
		}
	}
	s.locate(f)
	return err
}

// holdsAny reports whether one of the paths lies below a folder.
func holdsAny(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return path != folder && safepath.Within(path, folder) })
}

// mayHaveHooks reports whether git could find hooks for a new work tree even after the sweep.
func (s *sweeper) mayHaveHooks(f *folder) bool { return f.sharesHooks || s.HasUserHooks }

// isInNewWorkTree reports whether the command may have made the nearest work tree.
func (s *sweeper) isInNewWorkTree(f *folder) bool { return f.top != "" && !s.Stamps[f.topStamp] }

// isNewHookFolder reports whether an entry is where a relative core.hooksPath points in a new work tree.
func (s *sweeper) isNewHookFolder(f *folder, e entry) bool {
	if len(s.HookFolders) == 0 || !s.isInNewWorkTree(f) || !s.mayHaveHooks(f) {
		return false
	}
	path := strings.TrimPrefix(f.pathOf(e.name), f.top+"/")
	return slices.ContainsFunc(s.HookFolders, func(hooks string) bool {
		isLinkOnTheWay := e.kind == fs.ModeSymlink && safepath.Within(hooks, path)
		isHookAtTop := hooks == "." && slices.Contains(git.HookNames, path)
		return hooks == path || isLinkOnTheWay || isHookAtTop
	})
}

// isTheUsers reports whether an entry is as it was at the start, or one that the user has opened.
func (s *sweeper) isTheUsers(f *folder, e entry, r role) bool {
	path := f.pathOf(e.name)
	if s.skips(f, e.name) || s.Stamps[stampOf(f, e.name)] {
		return true
	}
	if r == config {
		path = filepath.Join(gitFolderOf(f), e.name)
	}
	return isWithinAny(path, s.Opened)
}

// disarm renames an entry, and puts what is harmless of it in its place.
func (s *sweeper) disarm(f *folder, e *entry, v verdict) error {
	const nameBytes, randomLetters = 200, 8
	name := e.name
	aside := safetext.Cut(name, nameBytes) + disarmedMark + strings.ToLower(rand.Text()[:randomLetters])
	f.unlock()
	// What takes a private file's place may still have its logins.
	mode := uint32(0o666)
	if stat, err := f.stat(name); err == nil {
		mode &= modeOf(stat)
	}
	if err := unix.Renameat(f.fd(), name, f.fd(), aside); err != nil {
		if unlessGone(err) == nil {
			return nil // Another run's sweep was first.
		}
		return fmt.Errorf("%s %s, and cannot be renamed: %w", f.pathOf(name), v.danger, err)
	}
	e.name = aside
	if s.count++; s.count <= maxReports {
		s.say("disarmed %s, which %s; if you trust it: mv %s", words(f.pathOf(name)), v.danger,
			words(f.pathOf(aside), f.pathOf(name)))
	}
	if v.rest == nil {
		return nil
	}
	return f.failure(f.create(name, v.rest, mode))
}

// words returns paths as a shell would take them.
func words(paths ...string) string {
	var quoted []string
	for _, path := range paths {
		quoted = append(quoted, safetext.ShellWord(path))
	}
	return strings.Join(quoted, " ")
}
