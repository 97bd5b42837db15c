package mounts

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// addCaches gives tools an empty, private folder wherever their variables send them.
func (s *programFinder) addCaches() {
	ownFolders := s.expand(caches)
	for _, path := range slices.Concat(s.expand(dataFolders), ownFolders) {
		r, err := follow(path)
		if err != nil || !s.mayFollow(r) {
			continue
		}
		s.keepWay(r)
		s.writable = append(s.writable, r.Real)
		if slices.Contains(ownFolders, path) && s.isSystems(r.Real) && file.IsFolder(r.Real) {
			s.mounts[r.Real] = Mount{Path: r.Real, Kind: Private, Mode: 0o700}
		}
	}
}

// isSystems reports whether a real path is visible only because it lies in a folder of the system's.
func (s *programFinder) isSystems(path string) bool {
	over := s.mountOver(path)
	isNamed := func(r safepath.Resolution) bool { return safepath.Within(path, r.Real) }
	isWork := safepath.Within(path, s.dir) && s.dir != "/" || safepath.Within(s.dir, path)
	isInCheckout := safepath.Within(s.dir, over.Path) && !slices.Contains(systemPaths, over.Path)
	return over.Kind == ReadOnly && over.Path != path && !isWork && !isInCheckout &&
		!slices.ContainsFunc(s.reads, isNamed)
}

// makeWritable makes each folder private that tools must write, unless it is visible or private already.
func (s *programFinder) makeWritable() {
	slices.Sort(s.writable) // A folder must come before those below it.
	for _, folder := range s.writable {
		_, mounted := s.mounts[folder]
		isFree := !mounted && folder != "/" && !belongsToTheKernel(folder, Writable)
		if isFree && s.hides(folder) && s.mountOver(folder).Kind != Private {
			s.mounts[folder] = Mount{Path: folder, Kind: Private, Mode: 0o700}
		}
	}
}
