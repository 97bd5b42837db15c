package mounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// keepLinks lets the command take a route, even where a mount covers its links.
func (p *planner) keepLinks(r safepath.Resolution) {
	for _, link := range r.Links {
		p.links[link.Path] = link.Target
	}
}

// keepLinksTo keeps the user's dotfile links to a shown path. A program that looks for
// ~/.agent would otherwise make a new one in its private home, and its work would be lost.
func (p *planner) keepLinksTo(shown []safepath.Resolution) {
	for _, folder := range safepath.DotfileFolders() {
		entries, _ := os.ReadDir(folder) // Most of them do not exist.
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			target, err := os.Readlink(path)
			// The names are compared first, since following every link could wake a remote disk.
			hasName := func(r safepath.Resolution) bool { return filepath.Base(r.Real) == filepath.Base(target) }
			if err != nil || !slices.ContainsFunc(shown, hasName) {
				continue
			}
			if r, err := follow(path); err == nil && leadsToOneOf(r, shown) {
				p.keepLinks(r)
			}
		}
	}
}

func leadsToOneOf(r safepath.Resolution, others []safepath.Resolution) bool {
	return slices.ContainsFunc(others, func(other safepath.Resolution) bool { return other.Real == r.Real })
}

// checkLinks refuses a path with a link that a command could have planted, to be given
// another file now. Such a link gives nothing away if its end is also named without it.
func (p *planner) checkLinks(flag string, routes []safepath.Resolution) error {
	direct := slices.DeleteFunc(slices.Clone(routes), func(r safepath.Resolution) bool {
		return p.plantedLink(r) != ""
	})
	for _, r := range routes {
		if !leadsToOneOf(r, direct) {
			return hint.Addf(fmt.Errorf("%s %s: %s is a symbolic link that a command could have put there", flag, r.Given, safetext.Line(p.plantedLink(r))),
				"if you mean where it leads, also give %s %s", flag, safetext.Line(r.Real))
		}
	}
	return nil
}

// plantedLink returns the path of a link on a route that a command could have made, or "".
func (p *planner) plantedLink(r safepath.Resolution) string {
	if planted := r.Planted(); planted != nil {
		return planted.Link
	}
	// An earlier run has most likely had the same --write paths.
	for _, link := range r.Links {
		if p.isReplaceable(link.Path) {
			return link.Path
		}
	}
	return ""
}
