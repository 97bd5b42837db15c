package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// A git folder is shared with the user's own git, so that no commit depends on how the run ends.
// Only the files that say what git runs, or where it looks, get mounts of their own.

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
		if !isOwn && p.isWritable(dir) && (top == "" || !p.isWritable(top)) {
			p.protectSetting(dir)
			g.hasClosedWorktrees = true
		}
	}
	_, noHead := os.Lstat(dir + "/HEAD")
	g.isGuarded = p.isWritable(dir) && (isOwn || !found.Fetched && !g.isLinked && noHead == nil)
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

// hideLoginsOf is for a config that git does not use.
func (p *planner) hideLoginsOf(dir, name string) {
	text, _ := git.ReadConfigFile(dir, name) // A missing one has no logins.
	config, _ := git.ParseConfig(text)       // Nor has a file of another kind.
	if shown := config.WithoutLogins(); !slices.Equal(shown, config) {
		p.coverConfig(filepath.Join(dir, name), shown)
	}
}

// coverConfig shows read-only settings in the place of a config, which another run may have moved.
func (p *planner) coverConfig(path string, shown git.Config) {
	if r, err := follow(path); err == nil && p.canHide(r.Real) {
		p.keepLink(path)
		p.cover(r.Real, shown.Text())
	}
}

// leadsElsewhere finds the settings that name other files to protect.
var leadsElsewhere = regexp.MustCompile(`(?i)hookspath|\[include`)

// readConfigs returns the settings of a git folder's own files, by their names, and guards
// those that they include.
func (p *planner) readConfigs(g *gitFolder) (map[string]git.Config, error) {
	configs := map[string]git.Config{}
	for _, name := range git.ConfigNames {
		path := filepath.Join(g.path, name)
		text, err := git.ReadConfigFile(g.path, name)
		switch {
		case errors.Is(err, fs.ErrInvalid):
			g.settings = append(g.settings, p.guardConfigFile(path)...) // It is a link of the user's.
			continue
		case errors.Is(err, fs.ErrNotExist):
			if name == "config.worktree" && g.settings.IsOn("extensions.worktreeconfig") {
				configs[name] = nil
			}
			continue
		}
		config, parseErr := git.ParseConfig(text)
		if parseErr != nil && g.isGuarded && leadsElsewhere.Match(text) {
			return nil, parseErr
		}
		if err != nil || parseErr != nil {
			p.coverConfig(path, nil) // Nobody can tell what it holds.
			continue
		}
		configs[name] = config
		if g.isGuarded {
			p.work.survey.Trust(g.path, config)
		}
		g.settings = append(g.settings, config...)
		for _, included := range config.Includes(g.path) {
			g.settings = append(g.settings, p.guardConfigFile(included)...)
		}
	}
	return configs, nil
}

// guardConfigFile protects a file that git reads, or covers it if it has logins. It does the
// same to those that the file includes, and returns the settings of them all.
func (p *planner) guardConfigFile(path string) git.Config {
	defer p.protectSetting(path)
	r, err := follow(path)
	if err != nil {
		return nil
	}
	if settings, isKnown := p.work.configFiles[r.Real]; isKnown {
		return settings
	}
	p.work.configFiles[r.Real] = nil // It may include itself.
	if info, err := os.Stat(r.Real); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := file.ReadThroughLinks(r.Real, git.MaxConfigMiB)
	config, parseErr := git.ParseConfig(text)
	if shown := forCommand(config); p.canHide(r.Real) && (err != nil || parseErr != nil || !slices.Equal(shown, config)) {
		p.cover(r.Real, shown.Text())
	}
	settings := slices.Clone(config)
	for _, included := range config.Includes(filepath.Dir(path)) {
		settings = append(settings, p.guardConfigFile(included)...)
	}
	p.work.configFiles[r.Real] = settings
	return settings
}

func forCommand(config git.Config) git.Config { return config.WithoutLogins().WithoutSigning() }

// holdFolder leaves g without a hold if its file system allows none, or if it is another user's.
func (p *planner) holdFolder(g *gitFolder) {
	if g.hold == nil && g.canBeHeld {
		g.hold, _ = p.spec.Journal.Hold(g.path)
		g.canBeHeld = g.hold != nil
	}
}

// replaceConfigs gives the command private copies of a git folder's configs, where it needs them.
func (p *planner) replaceConfigs(g *gitFolder, configs map[string]git.Config) error {
	needsExcludes := p.mountOver(g.path).Kind == Scratch && len(p.work.Hidden) > 0
	copies := map[string]git.Config{}
	for name, config := range configs {
		path := filepath.Join(g.path, name)
		shown := forCommand(config)
		isSame := slices.Equal(shown, config)
		if p.isNamed(path) || p.hides(path) || isSame && !g.isGuarded && !needsExcludes {
			continue
		}
		p.holdFolder(g)
		err := errors.ErrUnsupported
		if g.hold != nil {
			err = g.hold.Move(name)
		}
		switch {
		case err == nil:
			copies[name] = shown
			p.pinWhilePresent(wayTo(path))
		case hint.Of(err) != "":
			return err
		case isSame:
			p.protectSetting(path)
		default:
			p.coverConfig(path, shown)
		}
	}
	if len(copies) == 0 {
		return nil
	}
	private, err := p.spec.Journal.NewFolder()
	if err != nil {
		return err
	}
	// Another run may move the other file into the same folder.
	for name, config := range configs {
		if _, isCopied := copies[name]; !isCopied {
			copies[name] = forCommand(config)
		}
	}
	p.mountPrivate(filepath.Join(g.path, git.HoldFolder), private)
	g.copies = append(g.copies, sweep.Copy{Private: private, Real: g.path, Configs: copies})
	return nil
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

// protectHooksPaths protects every core.hooksPath that could apply to a work tree, which may be "".
func (p *planner) protectHooksPaths(g *gitFolder, top string) {
	for _, s := range slices.Concat(p.work.user.Settings, g.settings) {
		if s.Key == "core.hookspath" && s.Value != "" {
			// Hooks that a push starts run in the git folder.
			p.protectHooksPath(s.Value, distinctPaths([]string{top, g.path}))
		}
	}
}

// protectHooksPath takes a value of core.hooksPath, and the folders that it may be relative to.
func (p *planner) protectHooksPath(value string, bases []string) {
	folder := git.ExpandHome(value)
	if filepath.IsAbs(folder) {
		p.protectHooks(folder)
		return
	}
	p.work.scope.HookFolders = distinctPaths(append(p.work.scope.HookFolders, filepath.Clean(folder)))
	for _, base := range bases {
		p.protectHooks(git.PathFrom(base, folder))
	}
}

func (p *planner) protectHooks(folder string) {
	r, err := follow(folder)
	p.protectSetting(folder)
	if err != nil {
		return
	}
	p.addOriginal(r.Real)
	if safepath.Within(p.dir, r.Real) {
		for _, name := range git.HookNames {
			p.protectSetting(filepath.Join(r.Real, name))
		}
	}
}
