package mounts

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// Any folder on PATH may have been an earlier command's to write, as a project's .venv/bin
// is. So what is shown is decided by names and tables, and a link adds something only if it
// is the user's own, or stays among files that its maker could read anyway.

// reach returns the real path of something that exists and may be shown, and keeps the way to it.
func (s *programFinder) reach(path string) (string, bool) {
	if _, err := os.Stat(path); err != nil {
		return "", false
	}
	r, err := follow(path)
	if err != nil {
		return "", false
	}
	if !s.mayFollow(r) {
		s.keepShortcut(r)
		return "", false
	}
	s.keepWay(r)
	return r.Real, true
}

func (s *programFinder) mayFollow(r safepath.Resolution) bool {
	return !slices.ContainsFunc(r.Links, func(link safepath.Link) bool {
		return !s.isUsersLink(link) && !s.leadsInwards(link, r)
	})
}

// isUsersOwn reports whether no command could have put something at a real path.
func (s *programFinder) isUsersOwn(path string) bool {
	return s.isUsersLink(safepath.Link{Path: path})
}

// isUsersLink also accepts the links on the user's way to the home folder.
func (s *programFinder) isUsersLink(link safepath.Link) bool {
	return s.plantedLink(safepath.Resolution{Links: []safepath.Link{link}}) == ""
}

// leadsInwards reports whether a path and one of its links both end below that link's folder or
// installation, as with current -> 1.2, or npm -> ../lib/node_modules/npm/cli.js.
func (s *programFinder) leadsInwards(link safepath.Link, r safepath.Resolution) bool {
	top := filepath.Dir(link.Path)
	if filepath.Base(top) == ".bin" || filepath.Base(top) == "bin" && s.partsOf(filepath.Dir(top)) != "" {
		top = filepath.Dir(top)
	}
	isBelow := func(path string) bool { return path != top && safepath.Within(path, top) }
	end, err := follow(link.Path)
	return err == nil && isBelow(end.Real) && isBelow(r.Real) && !s.isReplaceable(link.Path)
}

// keepWay keeps a path's links. A tool may write through one in a private folder, as
// through ~/.cargo, so the folder at its end must be writable too.
func (s *programFinder) keepWay(r safepath.Resolution) {
	s.keepLinks(r)
	for _, link := range r.Links {
		end, err := follow(link.Path)
		if err == nil && s.mountOver(link.Path).Kind == Private && file.IsFolder(end.Real) {
			s.writable = append(s.writable, end.Real)
		}
	}
}

// keepShortcut lets a path work if its first doubtful link leads to what is visible anyway, as
// those of Nix and fnm do. The steps between are left out, since its maker chose them.
func (s *programFinder) keepShortcut(r safepath.Resolution) {
	for i, link := range r.Links {
		end, err := follow(link.Path)
		switch {
		case err != nil || s.links[link.Path] != "" && !s.hides(end.Real):
			return
		case !s.hides(end.Real):
			s.keepLinks(safepath.Resolution{Links: r.Links[:i]})
			s.links[link.Path] = end.Real
			return
		case !s.isUsersLink(link):
			return
		}
	}
}

// hiddenSteps returns the links on the way to a path that the command lacks, and its end if that is hidden.
func (p *planner) hiddenSteps(r safepath.Resolution) []string {
	var hidden []string
	for i := 0; i < len(r.Links); i++ {
		link := r.Links[i]
		kept, isKept := p.links[link.Path]
		switch {
		case !p.hides(link.Path) || kept == link.Target:
		case isKept:
			bypassed, _ := follow(link.Path) // keepShortcut has followed it.
			i += max(len(bypassed.Links)-1, 0)
		default:
			hidden = append(hidden, link.Path)
		}
	}
	if p.hides(r.Real) {
		hidden = append(hidden, r.Real)
	}
	return hidden
}
