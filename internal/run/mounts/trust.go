package mounts

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/run/trust"
)

// This file makes clients trust the run's CA though they have lost the variables that name it.
// Each file that it shows is a read-only one in the CA's folder.

// addCAToRoots shows the machine's stores of roots with the CA added. What the command may
// change is left alone, since it is the work.
func (p *planner) addCAToRoots() error {
	for _, bundle := range p.spec.Trust.Bundles() {
		if err := p.addCAToBundle(bundle); err != nil {
			return err
		}
	}
	for original, extended := range p.spec.Trust.JavaStores {
		if path, ok := p.readOnlyAt(original); ok {
			p.showInstead(path, extended)
		}
	}
	for _, folder := range trust.RootFolders {
		if err := p.addCAToFolder(folder); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) addCAToBundle(bundle string) error {
	path, ok := p.readOnlyAt(bundle)
	if !ok {
		return nil
	}
	extended, err := p.spec.Trust.WithCA(bundle)
	if extended != "" {
		p.showInstead(path, extended)
	}
	return err
}

func (p *planner) addCAToFolder(folder string) error {
	path, ok := p.readOnlyAt(folder)
	if !ok || !file.IsFolder(path) || unix.Access(path, unix.R_OK) != nil {
		return nil
	}
	if err := p.listWithout(path, nil); err != nil {
		return err
	}
	authority, name, err := p.spec.Trust.HashedCA()
	p.showInstead(filepath.Join(path, name), authority)
	return err
}

// readOnlyAt returns where a path leads, and whether the command sees the machine's file or
// folder there and cannot change it.
func (p *planner) readOnlyAt(path string) (string, bool) {
	r, err := follow(path)
	if err != nil {
		return "", false
	}
	over := p.mountOver(r.Real)
	return r.Real, over.Kind == ReadOnly && over.showsOutside() || p.mounts[r.Real].isSieved()
}

func (p *planner) showInstead(path, source string) {
	p.mounts[path] = Mount{Path: path, Kind: ReadOnly, Source: source}
}

// addLaunchers serves the programs that read none of the machine's stores.
func (p *planner) addLaunchers() error {
	self, err := os.Executable()
	if err != nil || !file.Exists(self) {
		return nil // An upgrade has removed the binary, and the variables still serve.
	}
	launchers, settings, err := p.spec.Trust.Launchers(p.lookUpShown)
	if err != nil || len(launchers) == 0 {
		return err
	}
	p.showInstead(trust.LauncherSettings, settings)
	for _, path := range launchers {
		p.showInstead(path, self)
	}
	if npmrc := p.spec.Trust.Npmrc(launchers); npmrc != nil {
		p.seeds = append(p.seeds, Seed{Path: filepath.Join(p.spec.Env["HOME"], ".npmrc"), Mode: 0o600, Content: npmrc})
	}
	return nil
}

// lookUpShown returns the first program of a name that the command can start from any folder, or "".
// An outer run's launcher does not count, since this run's takes its place.
func (p *planner) lookUpShown(name string) string {
	for _, folder := range filepath.SplitList(p.spec.Env["PATH"]) {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) || folder == trust.LauncherFolder || !isExecutable(path) {
			continue
		}
		if r, err := follow(path); err == nil && len(p.hiddenSteps(r)) == 0 {
			return path
		}
	}
	return ""
}

// HasLaunchers reports whether [trust.LauncherFolder] holds a program.
func (p *Plan) HasLaunchers() bool {
	return slices.ContainsFunc(p.Mounts, func(m Mount) bool { return filepath.Dir(m.Path) == trust.LauncherFolder })
}
