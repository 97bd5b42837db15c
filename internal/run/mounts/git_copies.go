package mounts

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
)

// maxCopiedMiB bounds a copy of hooks or of a reflog.
const maxCopiedMiB = 16

// copyHooks gives the command a folder of hooks of its own, since Git LFS and hook managers fail
// if they cannot install theirs. It does nothing with one that is unfit to be copied.
func (p *planner) copyHooks(folder string) error {
	if !p.isWritable(folder) || p.isOpened(folder) || safepath.Within(p.dir, folder) || !isSmall(folder) {
		return nil
	}
	private, err := p.spec.Journal.NewFolder()
	if err != nil {
		return err
	}
	if os.CopyFS(private, os.DirFS(folder)) != nil {
		return nil
	}
	p.mountPrivate(folder, private)
	p.protectLinkTargets(folder)
	p.work.scope.Copies = append(p.work.scope.Copies, sweep.Copy{Private: private, Real: folder})
	return nil
}

func isSmall(folder string) bool {
	var size int64
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if info, err := os.Lstat(path); err == nil {
			size += info.Size()
		}
		return err
	})
	return err == nil && size < maxCopiedMiB<<20
}

// copyHusky lets npm's install make .husky/_ afresh. The project's own hooks stay read-only,
// so that no edit of one is lost.
func (p *planner) copyHusky(folder string) error {
	if err := p.copyHooks(folder); err != nil || p.mounts[folder].Source == "" {
		return err
	}
	p.addProtected(folder)
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, hasMount := p.mounts[path]; !hasMount && entry.Name() != "_" && entry.Type() != fs.ModeSymlink {
			p.mounts[path] = Mount{Path: path, Kind: ReadOnly}
		}
	}
	return err
}

// writePrivateConfigs must follow every other mount, since git is told to leave those alone.
func (p *planner) writePrivateConfigs() error {
	for _, r := range p.work.repositories {
		for _, c := range r.copies {
			if config, found := c.Configs["config"]; found {
				c.Configs["config"] = append(config, r.settingsForRun(c.Real)...)
				if err := os.WriteFile(filepath.Join(c.Private, excludesName), []byte(p.excludes(r)), 0o644); err != nil {
					return err
				}
			}
			for name, config := range c.Configs {
				if err := os.WriteFile(filepath.Join(c.Private, name), []byte(config.Text()), 0o644); err != nil {
					return err
				}
			}
			if p.isWritable(c.Real) {
				p.work.scope.Copies = append(p.work.scope.Copies, c)
			}
		}
	}
	return nil
}

const excludesName = "exclude"

// settingsForRun keep git from stumbling over what the command cannot see or change.
func (r *repository) settingsForRun(dir string) git.Config {
	settings := git.Config{
		{Key: "core.excludesfile", Value: filepath.Join(dir, git.HoldFolder, excludesName)},
		{Key: "gc.worktreepruneexpire", Value: "never"},
	}
	if r.hasClosedWorktrees {
		settings = append(settings,
			git.Setting{Key: "gc.reflogexpire", Value: "never"},
			git.Setting{Key: "gc.reflogexpireunreachable", Value: "never"})
	}
	return settings
}

var patternSigns = regexp.MustCompile(`[\\*?\[ ]`)

// excludes returns the user's patterns, and one for each path that git could not stash or clean.
func (p *planner) excludes(r *repository) string {
	lines := []string{p.userExcludes()}
	if path := r.settings.Get("core.excludesfile"); path != "" && len(r.tops) > 0 {
		// An earlier command may have named this file, so only a visible one is read.
		if own, err := follow(git.PathFrom(r.tops[0], git.ExpandHome(path))); err == nil && !p.hides(own.Real) {
			text, _ := file.Read(own.Real, 1) // git ignores a missing one too.
			lines = []string{string(text)}
		}
	}
	fixed := slices.Clone(p.work.Protected)
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		if !p.isRedundant(p.mounts[path]) && !p.hides(filepath.Dir(path)) && p.mountOver(filepath.Dir(path)).Kind != ReadOnly {
			fixed = append(fixed, path)
		}
	}
	for _, top := range r.tops {
		for _, path := range distinctPaths(fixed) {
			if name, isBelow := strings.CutPrefix(path, top+"/"); isBelow && !isInDotGit(path) {
				lines = append(lines, "/"+strings.ReplaceAll(patternSigns.ReplaceAllString(name, `\$0`), "\n", "?"))
			}
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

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
