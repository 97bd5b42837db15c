package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// addPrivateFolders lists the folders that the command gets empty and writable.
func (p *planner) addPrivateFolders() {
	const shared = 0o777 | fs.ModeSticky
	for _, path := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		p.addPrivate(path, shared)
	}
	if path := os.Getenv("TMPDIR"); file.IsFolder(path) {
		p.addPrivate(path, shared)
	}
	p.addPrivate("/run", 0o755)
	p.addPrivate("/var/run", 0o755)
	p.addPrivate(os.Getenv("XDG_RUNTIME_DIR"), 0o700)
	for _, path := range ownHomes() {
		p.addPrivate(path, 0o700)
	}
}

func (p *planner) addPrivate(path string, mode fs.FileMode) {
	r, err := follow(path)
	if err != nil || r.Real == "/" || belongsToTheKernel(r.Real, Private) {
		return
	}
	if info, err := os.Stat(r.Real); err == nil && !info.IsDir() {
		return
	}
	if p.mounts[r.Real].Kind != Private {
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: Private, Mode: mode}
	}
	if file.IsFolder(r.Real) {
		p.private = append(p.private, r)
	}
	p.keepLinks(r)
}

// ownHomes returns the user's home folders. HOME may name another than the one in which ssh
// keeps its keys.
func ownHomes() []string {
	homes := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		if info, err := os.Stat(account.HomeDir); err == nil && isOwn(info) {
			homes = append(homes, account.HomeDir)
		}
	}
	return distinctPaths(homes)
}

// findHomes notes each place where the machine has mounted the home folders.
func (p *planner) findHomes() {
	if r, err := follow(os.Getenv("HOME")); err == nil && r.Real != "/" {
		p.home = r.Real
	}
	homes := append(ownHomes(), "/home", "/root")
	// Some machines keep all homes in a folder such as /usr/home or /opt/home.
	if parent := filepath.Dir(p.home); filepath.Base(parent) == "home" {
		homes = append(homes, parent)
	}
	for _, path := range homes {
		if r, err := follow(path); err == nil && r.Real != "/" {
			p.homes = append(p.homes, r.Real)
			p.homeAliases = append(p.homeAliases, p.machine.aliasesOf(r.Real)...)
		}
	}
}

// holdsHome reports whether a real path is a home folder or another mount of one, or lies above either.
func (p *planner) holdsHome(path string) bool {
	return holdsOneOf(path, p.homes) || holdsOneOf(path, p.homeAliases)
}

func holdsOneOf(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return safepath.Within(path, folder) })
}

// hideHomes empties the home folders that a system folder shows, or a second mount. Those of
// other users stay if a flag names a folder above them.
func (p *planner) hideHomes() error {
	var own []string
	for _, r := range p.private {
		if slices.Contains(p.homes, r.Real) {
			own = append(own, p.machine.aliasesOf(r.Real)...)
		}
	}
	for _, home := range slices.Sorted(slices.Values(slices.Concat(p.homes, p.homeAliases))) {
		isNamed := func(r safepath.Resolution) bool {
			return r.Real == home || safepath.Within(home, r.Real) && !slices.Contains(own, home)
		}
		if !p.hides(home) && !slices.ContainsFunc(p.named(), isNamed) {
			p.addPrivate(home, 0o700)
		}
	}
	return nil
}

// hideStateFolder keeps the command from reading or forging what later runs believe.
func (p *planner) hideStateFolder() error {
	for _, path := range sweep.StateFolders() {
		state, err := follow(path)
		if err != nil && p.couldOpenWayTo(path) {
			return hint.Add(fmt.Errorf("cannot hide the state folder %w", err), "make the folders above it usable again")
		}
		if err != nil {
			continue
		}
		for _, shown := range append(p.named(), wayTo(p.dir)) {
			if safepath.Within(shown.Real, state.Real) {
				return hint.Add(fmt.Errorf("%s lies in fetchgate's own state folder, which no command may see", shown.Given),
					"use a path outside "+state.Real)
			}
		}
		for _, link := range state.Links {
			p.pin(wayTo(link.Path))
		}
		// Another run may make the folder later, so it must be there to be covered.
		if !p.hides(state.Real) {
			err := safepath.MkdirAll(state.Real, 0o700)
			if err != nil && p.mountOver(state.Real).Kind == Writable {
				return fmt.Errorf("cannot hide the state folder %s: %w", path, file.WithoutPath(err))
			}
		}
		for _, place := range append(p.machine.aliasesOf(state.Real), state.Real) {
			if !p.hides(place) && file.IsFolder(place) {
				p.mounts[place] = coverFor(place)
				p.pin(wayTo(place))
			}
		}
	}
	return nil
}

// couldOpenWayTo reports whether the command could remove what keeps a path from being followed,
// such as a folder's mode.
func (p *planner) couldOpenWayTo(path string) bool {
	r, err := follow(filepath.Dir(path))
	if err != nil {
		return p.couldOpenWayTo(filepath.Dir(path))
	}
	return !p.hides(r.Real) && p.mountOver(r.Real).Kind != ReadOnly
}

// placeSeeds returns the seeds that lie in a private folder, by their real paths. Whatever a
// flag shows at such a path comes first.
func (p *planner) placeSeeds() (placed []Seed) {
	for _, seed := range p.seeds {
		seed.Path = p.pathInside(seed.Path)
		if p.mountOver(seed.Path).Kind == Private {
			placed = append(placed, seed)
		}
	}
	return placed
}

// pathInside follows only the links that the command has too.
func (p *planner) pathInside(path string) string {
	inside := "/"
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		inside = filepath.Join(inside, name)
		if _, isLink := p.links[inside]; !isLink {
			continue
		}
		if r, err := follow(inside); err == nil {
			inside = r.Real
		}
	}
	return inside
}
