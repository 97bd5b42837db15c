package mounts

import (
	"errors"
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

// addGitUser gives the private home the user's identity, and guards the user's own settings.
func (p *planner) addGitUser() error {
	var dir string
	if len(p.work.checkouts) > 0 {
		dir = p.work.checkouts[0].Dir
	}
	user, err := git.ReadUser(dir)
	if err != nil && dir != "" {
		user, err = git.ReadUser("") // The repository's own config may be at fault.
	}
	if err != nil && !errors.Is(err, git.ErrNoProgram) {
		p.spec.Journal.Say("warning: the command gets no identity for git: %w", err)
	}
	p.work.user = user
	for _, path := range user.Files {
		// A hidden file matters only for what it includes.
		if r, err := follow(path); err == nil && (!p.hides(r.Real) || len(user.Settings.Includes("/")) > 0) {
			p.guardConfigFile(path)
		}
	}
	if folder := user.Settings.Get("core.hookspath"); folder != "" {
		p.work.scope.HasUserHooks = true
		p.protectHooksPath(folder, nil)
	}
	p.hideLoginStores(user.Settings, p.work.scope.Top)
	home := p.spec.Env["HOME"]
	if !filepath.IsAbs(home) {
		return nil
	}
	settings := user.Portable
	if ignored := p.userExcludes(); ignored != "" {
		path := filepath.Join(home, ".config/git/ignore")
		p.seeds = append(p.seeds, Seed{Path: path, Mode: 0o644, Content: []byte(ignored)})
		settings = append(settings, git.Setting{Key: "core.excludesfile", Value: path})
	}
	if len(settings) > 0 {
		p.seeds = append(p.seeds, Seed{Path: filepath.Join(home, ".gitconfig"), Mode: 0o644, Content: []byte(settings.Text())})
	}
	return nil
}

// userExcludes returns what the user ignores in every repository.
func (p *planner) userExcludes() string {
	path := p.work.user.ExcludesFile()
	if !filepath.IsAbs(path) {
		return ""
	}
	text, _ := file.Read(path, 1) // Most users have none.
	return string(text)
}
