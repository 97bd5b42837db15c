package mounts

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// maxCopiedMiB bounds a copy of hooks or of a reflog.
const maxCopiedMiB = 16

// hideLoginStores covers the files in which git keeps logins for a work tree, which may be "".
func (p *planner) hideLoginStores(settings git.Config, top string) {
	for _, path := range settings.LoginStores() {
		if r, err := follow(git.PathFrom(top, path)); err == nil && p.canHide(r.Real) {
			p.cover(r.Real, "")
		}
	}
}

// hideLoggedLogins replaces each log that has a login, as "git pull URL" leaves in the reflog.
func (p *planner) hideLoggedLogins(dir string) error {
	paths := []string{filepath.Join(dir, "FETCH_HEAD")}
	// What cannot be listed has no file that the command could find.
	_ = filepath.WalkDir(filepath.Join(dir, "logs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	for _, path := range paths {
		if !p.canHide(path) || isNamedPipe(path) {
			continue
		}
		text, _ := file.ReadThroughLinks(path, maxCopiedMiB) // The way to it has no link.
		shown := git.WithoutURLLogins(string(text))
		if shown == string(text) {
			continue
		}
		private, err := p.spec.Journal.NewFolder()
		if err != nil {
			return err
		}
		private = filepath.Join(private, "log")
		if err := os.WriteFile(private, []byte(shown), 0o644); err != nil {
			return err
		}
		p.mountPrivate(path, private)
	}
	return nil
}
