package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
)

// Withheld lists, by their real paths, what a command may miss in the folders that it was given.
type Withheld struct {
	Hidden    []string // --read of one shows it
	Protected []string // --write of one opens it, and git fails if it must change one
	// ClosedRepository is the top of the working folder's checkout, if git's own files are read-only.
	ClosedRepository string
}

// A workState is what a planner has learnt of the working folder, its checkout and the named folders.
type workState struct {
	Withheld
	checkouts    []git.Checkout // those that were shown, the working folder's first
	survey       *sweep.Survey
	scope        sweep.Scope
	user         git.User
	repositories map[string]*repository // by their common folders
	configFiles  map[string]git.Config  // each included file that has been read
}

// guardWork hides and protects what the command would find in the folders that it was given,
// and prepares the sweep for the rest.
func (p *planner) guardWork() error {
	p.work.repositories = map[string]*repository{}
	p.work.configFiles = map[string]git.Config{}
	if err := p.surveyWork(); err != nil {
		return err
	}
	for _, w := range p.writes {
		if namesSettings(w.Real) {
			p.work.scope.Opened = append(p.work.scope.Opened, w.Real)
		}
	}
	steps := []func() error{p.hideDotenvs, p.protectSettings, p.addGitUser, p.guardGitFolders, p.writePrivateConfigs}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	for path, m := range p.mounts {
		if p.isReplaceable(path) && !p.hides(filepath.Dir(path)) && !p.isRedundant(m) {
			p.work.scope.Mounted = append(p.work.scope.Mounted, path)
		}
	}
	p.noteTrackedSettings()
	return p.spec.Journal.Begin(p.work.survey, p.work.scope)
}

// noteTrackedSettings lets the run's end tell which protected files git has failed to update.
func (p *planner) noteTrackedSettings() {
	for _, c := range p.work.checkouts {
		isOutside := func(path string) bool { return !safepath.Within(path, c.Top) }
		paths := slices.DeleteFunc(slices.Clone(p.work.Protected), isOutside)
		if len(paths) == 0 || !p.isWritable(c.Dir) {
			continue
		}
		if blobs, err := c.Tracked(paths...); err == nil {
			p.work.scope.Protected = append(p.work.scope.Protected, sweep.Protected{Checkout: c, Paths: paths, Blobs: blobs})
		}
	}
}

// namesSettings reports whether a --write path is meant to open the settings at or below it.
func namesSettings(path string) bool {
	if !file.IsFolder(path) || filepath.Base(path) == "hooks" && git.IsRepository(filepath.Dir(path)) {
		return true
	}
	return slices.ContainsFunc(rules.Settings, func(name string) bool {
		above := filepath.Dir(name)
		isAgents := above == ".claude" || above == ".cursor"
		return strings.HasSuffix(path, "/"+name) || isAgents && filepath.Base(path) == above
	})
}

func (p *planner) isOpened(path string) bool {
	return slices.ContainsFunc(p.work.scope.Opened, func(opened string) bool { return safepath.Within(path, opened) })
}

// isWritable reports whether the command can change what the machine has at a real path.
func (p *planner) isWritable(path string) bool {
	return !p.hides(path) && p.mountOver(path).Kind == Writable
}

func (p *planner) protectSettings() error {
	for _, path := range p.work.survey.Settings {
		if filepath.Base(path) == ".husky" && isRealFolder(path) {
			if err := p.copyHusky(path); err != nil {
				return err
			}
		}
		p.protectSetting(path)
		p.addOriginal(path)
	}
	for _, path := range p.work.survey.Unlistable {
		p.protectSetting(path)
	}
	for _, path := range p.spec.Policy.Files() {
		p.protectSetting(path) // Of these, only the backlogs are still writable.
	}
	return nil
}

// addOriginal lets a new work tree have a copy of a setting of the working folder's checkout.
func (p *planner) addOriginal(path string) {
	if scope := &p.work.scope; scope.Top != "" && safepath.Within(path, scope.Top) {
		scope.Originals = append(scope.Originals, path)
	}
}

// protectSetting keeps a path as it is, with each link on the way to it and whatever the
// links below it lead to. If it does not exist, the sweep looks for it.
func (p *planner) protectSetting(path string) {
	r, err := follow(path)
	if err != nil {
		// It is a loop or a dead end, which the command could mend to its liking.
		if above, err := follow(filepath.Dir(path)); err == nil {
			p.keepLink(filepath.Join(above.Real, filepath.Base(path)))
		} else {
			p.protectSetting(filepath.Dir(path))
		}
		return
	}
	for _, link := range r.Links {
		p.keepLink(link.Path)
	}
	holdsWork := safepath.Within(p.dir, r.Real)
	isNamedForWriting := p.mounts[r.Real].Kind == Writable && !p.hides(r.Real) && p.isNamed(r.Real)
	if isNamedForWriting && !holdsWork {
		p.work.scope.Opened = append(p.work.scope.Opened, r.Real)
	}
	if !p.isWritable(r.Real) || p.isOpened(r.Real) || holdsWork {
		return
	}
	if _, err := os.Lstat(r.Real); err != nil {
		p.work.scope.Awaited = append(p.work.scope.Awaited, r.Real)
		return
	}
	p.mounts[r.Real] = Mount{Path: r.Real, Kind: ReadOnly}
	p.pinWhilePresent(r)
	p.addProtected(r.Real)
	p.protectLinkTargets(r.Real)
}

// keepLink keeps the command from replacing a link, though not from changing what it leads to.
func (p *planner) keepLink(path string) {
	info, err := os.Lstat(path)
	if err != nil || !p.isWritable(path) || p.isOpened(path) {
		return
	}
	p.pinWhilePresent(wayTo(path))
	p.addProtected(path)
	if info.Mode().Type() == fs.ModeSymlink {
		p.work.scope.Links = append(p.work.scope.Links, path)
	}
}

// addProtected leaves out git's own files, which are no part of the work.
func (p *planner) addProtected(path string) {
	if !isInDotGit(path) && !slices.Contains(p.work.Protected, path) {
		p.work.Protected = append(p.work.Protected, path)
	}
}

func (p *planner) protectLinkTargets(folder string) {
	// What cannot be listed holds nothing that the user's programs could find.
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			p.protectSetting(path)
		}
		return nil
	})
}

func isInDotGit(path string) bool { return strings.Contains(path+"/", "/.git/") }

func isRealFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
