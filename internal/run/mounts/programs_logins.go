package mounts

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// logins match the files in which an installation may keep passwords, from a part that is shown.
const logins = ".condarc .env .env.* .netrc .npmrc conf/settings.xml etc/gemrc etc/npmrc pip.conf settings.xml"

// hideLogins takes the logins out of the folders that were shown. --read of one still shows it.
func (s *programFinder) hideLogins() error {
	hidden := map[string]bool{}
	var folders []string
	for _, part := range slices.Concat(s.shown, s.applications()) {
		s.hideRepository(part)
		for _, path := range loginsIn(part) {
			if folder := filepath.Dir(path); s.mountOver(folder).Kind == ReadOnly {
				hidden[path] = true
				folders = append(folders, folder)
			}
		}
	}
	return s.listEachWithout(folders, hidden)
}

// applications returns the folders in /opt, where servers are installed along with their settings.
func (s *programFinder) applications() (folders []string) {
	for _, name := range matches("/opt", "*") {
		if r, err := follow("/opt/" + name); err == nil && s.isSystems(r.Real) && !s.holdsHome(r.Real) {
			folders = append(folders, r.Real)
		}
	}
	return folders
}

// loginsIn returns the real paths of a folder's logins. A .env that is a folder is Python's venv.
func loginsIn(folder string) (paths []string) {
	for pattern := range strings.FieldsSeq(logins) {
		for _, name := range matches(folder, pattern) {
			r, err := follow(filepath.Join(folder, name))
			if err == nil && safepath.Within(r.Real, folder) && !isExample(name) && !isRealFolder(r.Real) {
				paths = append(paths, r.Real)
			}
		}
	}
	return paths
}

// hideRepository empties the git folder of programs that were cloned, since a remote may hold a login.
func (s *programFinder) hideRepository(folder string) {
	path := filepath.Join(folder, ".git")
	_, hasMount := s.mounts[path]
	isWorks := slices.ContainsFunc(s.work.checkouts, func(c git.Checkout) bool { return safepath.Within(c.Common, path) })
	if !hasMount && !isWorks && s.mountOver(path).Kind == ReadOnly && isRealFolder(path) {
		s.mounts[path] = coverFor(path)
	}
}
