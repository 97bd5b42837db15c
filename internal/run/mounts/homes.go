package mounts

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// ownHomes returns the user's home folders. HOME may name another than the one in which ssh
// keeps its keys.
func ownHomes() []string {
	homes := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		if info, err := os.Stat(account.HomeDir); err == nil && file.IsOwn(info) {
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
