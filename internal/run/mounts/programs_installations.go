package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// showManagers also finds a manager by its shims on PATH, which name their own folder.
func (s *programFinder) showManagers(onPath []string) {
	for _, m := range managers {
		folders := s.expand(m.folders)
		for _, shims := range onPath {
			folder := filepath.Dir(shims)
			if filepath.Base(shims) == "shims" && strings.HasSuffix(m.folders, "/"+filepath.Base(folder)) {
				folders = append(folders, folder)
			}
		}
		for _, path := range distinctPaths(folders) {
			if folder, ok := s.reach(path); ok && s.hides(folder) {
				s.writable = append(s.writable, folder)
				s.showParts(folder, m.parts)
			}
		}
	}
}

// showInstallationOf shows what the programs in a folder belong to, if it can tell.
func (s *programFinder) showInstallationOf(folder string) {
	if project, _, found := strings.Cut(folder+"/", "/node_modules/"); found {
		s.showPart(project + "/node_modules")
		if filepath.Base(project) == "lib" {
			s.showInstallation(filepath.Dir(project))
		}
	} else if slices.Contains(programFolderNames, filepath.Base(folder)) {
		s.showInstallation(filepath.Dir(folder))
	}
}

func (s *programFinder) showInstallation(prefix string) {
	if s.seen[prefix] {
		return
	}
	s.seen[prefix] = true
	if s.hides(prefix) {
		s.showParts(prefix, s.partsOf(prefix))
	} else if s.isSystems(prefix) {
		s.shown = append(s.shown, prefix)
	}
}

// partsOf returns "" for a folder that is no installation. A command may have forged the
// marks, but they show only what lies beside them, which that command could read.
func (s *programFinder) partsOf(prefix string) string {
	if _, err := os.Lstat(filepath.Join(prefix, ".git")); err == nil || s.isPersonal(prefix) {
		return ""
	}
	parts := ""
	for _, l := range layouts {
		isMarked := func(mark string) bool { return len(matches(prefix, mark)) > 0 }
		if (parts == "" || l.parts != "") && slices.ContainsFunc(strings.Fields(l.marks), isMarked) {
			parts += " " + l.parts
		}
	}
	if parts == "" {
		return ""
	}
	return commonParts + parts
}

func matches(folder, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(folder), pattern) // It fails only for a bad pattern.
	return names
}

// showParts lets no doubtful link add a part, since even one that leads inwards may reach a login.
func (s *programFinder) showParts(folder, parts string) {
	var doubtful []safepath.Resolution
	for pattern := range strings.FieldsSeq(parts) {
		for _, name := range matches(folder, pattern) {
			r, err := follow(filepath.Join(folder, name))
			switch {
			case err != nil:
			case s.plantedLink(r) != "":
				doubtful = append(doubtful, r)
			default:
				s.keepLinks(r)
				s.showPart(r.Real)
			}
		}
	}
	for _, r := range doubtful {
		s.keepShortcut(r)
	}
}

// showPart shows the file or folder at a real path.
func (s *programFinder) showPart(path string) {
	_, mounted := s.mounts[path]
	if mounted || !s.hides(path) || s.isPersonal(path) || belongsToTheKernel(path, Writable) {
		return
	}
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return
	}
	s.mounts[path] = Mount{Path: path, Kind: ReadOnly}
	if info.IsDir() {
		s.shown = append(s.shown, path)
	}
}

// isPersonal reports whether a real path holds a home, or one of personalFolders.
func (s *programFinder) isPersonal(path string) bool {
	isInside := func(folder string) bool { return safepath.Within(folder, path) }
	return s.holdsHome(path) || slices.ContainsFunc(s.personal, isInside)
}
