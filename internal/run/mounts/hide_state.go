package mounts

import (
	"fmt"
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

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
