package sweep

import (
	"io/fs"
	"path/filepath"
	"strings"
)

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
