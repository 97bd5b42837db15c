package mounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
)

// A git folder is shared with the user's own git, so that no commit depends on how the run ends.
// Only the files that say what git runs, or where it looks, get mounts of their own:
// git_configs.go plans those of the settings, git_hooks.go those of the hooks, and
// git_logins.go those of the other files that may hold a login.

// A repository is what its git folders have in common.
type repository struct {
	settings git.Config // with all that they include
	tops     []string   // of its work trees
	// hasClosedWorktrees says that the git folder of some linked worktree is read-only.
	hasClosedWorktrees bool
	copies             []sweep.Copy // of its git folders' configs
}

// A gitFolder is one that is being guarded.
type gitFolder struct {
	*repository
	path     string
	isLinked bool // It is a linked worktree's.
	// isGuarded says that the command could change it, and that mounts are to prevent that.
	// Otherwise the sweep does, which lets the command remove it.
	isGuarded bool
	// canBeHeld is false for a bare repository in a work tree, whose files may be tracked.
	canBeHeld bool
	hold      *git.Hold
}

func (p *planner) guardGitFolders() error {
	for _, c := range p.work.checkouts {
		if !isRealFolder(c.Top + "/.git") {
			p.protectDotGit(c.Top + "/.git")
		}
	}
	for _, path := range p.work.survey.SetAside {
		p.hideLoginsOf(filepath.Dir(path), filepath.Base(path))
	}
	for _, found := range p.work.survey.GitFolders {
		if err := p.guardGitFolder(found); err != nil {
			return fmt.Errorf("cannot guard the repository %s: %w", found.Path, err)
		}
	}
	return nil
}

// protectDotGit leaves alone the git folder that a link leads to.
func (p *planner) protectDotGit(path string) {
	if _, err := os.Readlink(path); err == nil {
		p.keepLink(path)
	} else {
		p.protectSetting(path)
	}
}

func (p *planner) guardGitFolder(found sweep.GitFolder) error {
	dir := found.Path
	if found.Spoilt {
		for _, name := range git.ConfigNames {
			p.hideLoginsOf(dir, name)
		}
		return p.hideLoggedLogins(dir)
	}
	common := git.CommonOf(dir)
	if p.work.repositories[common] == nil {
		p.work.repositories[common] = &repository{}
	}
	isOwn := slices.ContainsFunc(p.work.checkouts, func(c git.Checkout) bool { return dir == c.Dir || dir == c.Common })
	g := &gitFolder{repository: p.work.repositories[common], path: dir, isLinked: common != dir}
	var top string
	if g.isLinked {
		top = git.WorkTreeOf(dir)
		hasWritableWork := top != "" && p.isWritable(top)
		if !isOwn && !hasWritableWork && p.isWritable(dir) {
			p.protectSetting(dir)
			g.hasClosedWorktrees = true
		}
	}
	_, err := os.Lstat(dir + "/HEAD")
	hasHead := err == nil
	// Tools remove the repositories that they have fetched, and git removes a linked worktree's folder.
	isLasting := hasHead && !found.Fetched && !g.isLinked
	g.isGuarded = p.isWritable(dir) && (isOwn || isLasting)
	g.canBeHeld = isOwn || isInDotGit(dir) && !found.Fetched

	configs, err := p.readConfigs(g)
	if err != nil {
		return err
	}
	if !g.isLinked {
		top = configs["config"].WorkTree(dir)
	}
	if top != "" {
		g.tops = append(g.tops, top)
	}
	if err := p.replaceConfigs(g, configs); err != nil {
		return err
	}
	if g.isGuarded {
		if err := p.protectLayout(g, filepath.Dir(dir) == top); err != nil {
			return err
		}
	}
	if !found.Fetched || isOwn {
		p.protectHooksPaths(g, top)
	}
	p.hideLoginStores(g.settings, top)
	return p.hideLoggedLogins(dir)
}

// holdFolder leaves g without a hold if its file system allows none, or if it is another user's.
func (p *planner) holdFolder(g *gitFolder) {
	if g.hold == nil && g.canBeHeld {
		g.hold, _ = p.spec.Journal.Hold(g.path)
		g.canBeHeld = g.hold != nil
	}
}

// mountPrivate puts a private copy at a real path. It is read-only if the real one would be.
func (p *planner) mountPrivate(path, private string) {
	kind := Writable
	if p.mountOver(path).Kind == ReadOnly {
		kind = ReadOnly
	}
	p.mounts[path] = Mount{Path: path, Kind: kind, Source: private}
	p.pinWhilePresent(wayTo(path))
}

// protectLayout protects a git folder's hooks, and the files that lead git to other folders.
// A plain one is the .git at the top of its work tree.
func (p *planner) protectLayout(g *gitFolder, isPlain bool) error {
	hooks := filepath.Join(g.path, "hooks")
	if !g.isLinked {
		p.holdFolder(g)
	}
	// A placeholder that cannot be made is left to the sweep.
	if g.hold != nil && !g.isLinked {
		_ = g.hold.AddHooks()
		// With any commondir, git ignores core.bare and core.worktree.
		if isPlain {
			_ = g.hold.AddCommondir()
		}
	}
	for _, name := range []string{"commondir", "gitdir"} {
		if _, err := os.Lstat(filepath.Join(g.path, name)); err == nil {
			p.protectSetting(filepath.Join(g.path, name))
		}
	}
	if _, err := os.Lstat(hooks); err != nil {
		return nil
	}
	if g.hold != nil && isRealFolder(hooks) {
		if err := p.copyHooks(hooks); err != nil {
			return err
		}
	}
	p.protectSetting(hooks)
	return nil
}
