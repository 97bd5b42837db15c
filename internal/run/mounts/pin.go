package mounts

import (
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A Pin keeps the command from renaming, removing or replacing a path. A pinned folder stays
// writable, and files can be renamed into and out of it. A pin holds only against the command:
// anyone outside can still replace the path.
type Pin struct {
	Path  string
	Watch Watch
}

// A Watch says which change from outside ends the run.
type Watch uint8

// The watches, from the weakest to the strongest.
const (
	Unwatched    Watch = iota // None does, since no such change would leave anything open.
	WhilePresent              // The path may go, but nothing else may come to stand there.
	Always                    // The path must stay as it is.
)

// pin keeps a path, and each folder on the way to it, in place for the whole run.
func (p *planner) pin(r safepath.Resolution) { p.addPins(r, Always, Always) }

// pinWhilePresent is pin for a path that may be removed from outside.
func (p *planner) pinWhilePresent(r safepath.Resolution) { p.addPins(r, Unwatched, WhilePresent) }

// addPins must follow the path's own mount, if it has one.
func (p *planner) addPins(r safepath.Resolution, way, end Watch) {
	for _, node := range r.Nodes {
		if p.isReplaceable(node) {
			p.pins[node] = max(p.pins[node], way)
		}
	}
	// A cover is lost with the file beneath it, even in a folder that the command cannot change.
	m, hasMount := p.mounts[r.Real]
	isCover := hasMount && (m.Kind == Cover || m.Source != "")
	if p.isReplaceable(r.Real) || isCover && p.mountOver(filepath.Dir(r.Real)).Kind == ReadOnly {
		p.pins[r.Real] = max(p.pins[r.Real], end)
	}
}

// pinCoversInScratch keeps each mount that hides a part of a scratch folder in its place. The
// command could otherwise move the file beneath it to where a mount of its own shows it.
func (p *planner) pinCoversInScratch() {
	for path, m := range p.mounts {
		if !m.showsOutside() && p.mountOver(filepath.Dir(path)).Kind == Scratch {
			p.pins[path] = max(p.pins[path], Unwatched)
		}
	}
}

// wayTo returns the resolution of a path that leads through no link. Its end may be one.
func wayTo(path string) safepath.Resolution {
	r := safepath.Resolution{Given: path, Real: path}
	for ; path != "/"; path = filepath.Dir(path) {
		r.Nodes = append(r.Nodes, path)
	}
	return r
}
