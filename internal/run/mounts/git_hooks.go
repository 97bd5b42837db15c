package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
)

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

// protectHooks protects a folder of hooks. If the work itself lies in it, it protects only the hooks' names.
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
