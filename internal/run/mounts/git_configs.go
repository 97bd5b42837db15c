package mounts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// hideLoginsOf covers a config that git does not use, if it has logins.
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
	shown := forCommand(config)
	isFitToShow := err == nil && parseErr == nil && slices.Equal(shown, config)
	if !isFitToShow && p.canHide(r.Real) {
		p.cover(r.Real, shown.Text())
	}
	settings := slices.Clone(config)
	for _, included := range config.Includes(filepath.Dir(path)) {
		settings = append(settings, p.guardConfigFile(included)...)
	}
	p.work.configFiles[r.Real] = settings
	return settings
}

// forCommand returns the settings that the command gets in the place of a config.
func forCommand(config git.Config) git.Config { return config.WithoutLogins().WithoutSigning() }

// replaceConfigs gives the command private copies of a git folder's configs, where it needs them.
func (p *planner) replaceConfigs(g *gitFolder, configs map[string]git.Config) error {
	needsExcludes := p.mountOver(g.path).Kind == Scratch && len(p.work.Hidden) > 0
	copies := map[string]git.Config{}
	for name, config := range configs {
		path := filepath.Join(g.path, name)
		shown := forCommand(config)
		isSame := slices.Equal(shown, config)
		needsCopy := !isSame || g.isGuarded || needsExcludes
		if !needsCopy || p.isNamed(path) || p.hides(path) {
			continue
		}
		p.holdFolder(g)
		err := errors.ErrUnsupported
		if g.hold != nil {
			err = g.hold.Move(name)
		}
		// A config that cannot be moved is read-only for the command.
		switch {
		case err == nil:
			copies[name] = shown
			p.pinWhilePresent(wayTo(path))
		case hint.Of(err) != "":
			return err // git's lock is in the way, and the user can do something about that.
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
