package mounts

import (
	"os"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// showCheckout shows the checkout that the working folder lies in, and the repository of each
// other one that is given to --write or --scratch whole.
func (p *planner) showCheckout() error {
	if c, found := git.Discover(p.dir); found && !p.hides(p.dir) && p.addCheckout(c) {
		p.work.scope.Top = c.Top
		if p.mountOver(c.Common).Kind == ReadOnly {
			p.work.ClosedRepository = c.Top
		}
	}
	for _, r := range slices.Concat(p.writes, p.scratches) {
		if _, err := os.Lstat(r.Real + "/.git"); err != nil || r.Real == p.work.scope.Top {
			continue
		}
		if c, found := git.Discover(r.Real); found && c.Top == r.Real {
			p.addCheckout(c)
		}
	}
	return nil
}

// addCheckout reports false for a checkout that is not to be shown.
func (p *planner) addCheckout(c git.Checkout) bool {
	// A repository of dotfiles has the secrets of the home folder, and one in /tmp is anybody's.
	if p.holdsHome(c.Top) || p.mounts[c.Top].Kind == Private {
		return false
	}
	if c.Unproven && p.hides(c.Common) && !safepath.Within(c.Common, c.Top) {
		p.spec.Journal.Say("warning: git will not work here, since %s leads to a repository that does not name this folder "+
			"as its own; if you made it so, add --read %s, or --write", safetext.ShellWord(c.Top+"/.git"), safetext.ShellWord(c.Common))
		return false
	}
	// Were the rest of the checkout missing, git would take it for deleted.
	if p.hides(c.Top) {
		p.mounts[c.Top] = Mount{Path: c.Top, Kind: ReadOnly}
	}
	if _, isNamed := p.mounts[c.Common]; !isNamed && !c.Unproven {
		if kind := p.repositoryKind(c); kind != ReadOnly || p.hides(c.Common) {
			p.mounts[c.Common] = Mount{Path: c.Common, Kind: kind}
		}
	}
	p.keepWayToRepository(c)
	objects := c.Common + "/objects"
	text, _ := file.Read(objects+"/info/alternates", 1) // Most have none.
	for _, path := range git.Alternates(objects, text) {
		if path != "" && p.hides(path) {
			p.spec.Journal.Say("warning: git will miss the objects that this repository borrows; if you made it so, add --read %s",
				safetext.ShellWord(path))
		}
	}
	p.work.checkouts = append(p.work.checkouts, c)
	return true
}

// keepWayToRepository keeps the links that a .git file's path goes through.
func (p *planner) keepWayToRepository(c git.Checkout) {
	if r, err := git.Way(c.Top+"/.git", "gitdir: "); err == nil {
		p.keepLinks(r)
	}
}

// repositoryKind lets the command commit if it can change the working folder, or a folder with
// tracked files. One that only writes its results to a file or a new folder has no need to.
func (p *planner) repositoryKind(c git.Checkout) Kind {
	holdsWork := func(r safepath.Resolution) bool {
		if safepath.Within(c.Top, r.Real) || safepath.Within(p.dir, c.Top) && safepath.Within(p.dir, r.Real) {
			return p.mountOver(r.Real).Kind != ReadOnly
		}
		if !safepath.Within(r.Real, c.Top) || !file.IsFolder(r.Real) {
			return false
		}
		tracked, _ := c.Tracked(r.Real) // If git cannot tell, the repository stays closed.
		return len(tracked) > 0
	}
	switch {
	case slices.ContainsFunc(p.scratches, func(r safepath.Resolution) bool { return r.Real == p.dir && holdsWork(r) }):
		return Scratch
	case slices.ContainsFunc(p.writes, holdsWork):
		return Writable
	case slices.ContainsFunc(p.scratches, holdsWork):
		return Scratch
	}
	return ReadOnly
}
