package mounts

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
)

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
