// Package mounts plans which files a confined command sees and may change. It refuses
// a plan that would be less safe than was asked. The sandbox package carries it out.
package mounts

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// A Spec says what a command's files should look like. Paths may be relative.
type Spec struct {
	Write []string
	Read  []string
	// Protected files can never be changed or replaced.
	Protected []string
	// Hidden files cannot be read, even if they are replaced while the command runs.
	Hidden []string
}

// A Kind is what a mount puts at its path.
type Kind uint8

// The kinds.
const (
	ReadOnly Kind = iota // what the machine has there
	Writable             // what the machine has there
	Private              // an empty folder that the command may write to
	Listing              // a read-only folder that holds only the mounts and links below it
)

// A Mount is one exception to the rule that every file is visible and read-only.
type Mount struct {
	Path string
	Kind Kind
	Mode fs.FileMode // of a Private folder or a Listing
}

// A Plan is a plan, in real paths.
type Plan struct {
	Mounts []Mount         // a folder before those below it
	Links  []safepath.Link // to be made again, since a mount covers them
	Dir    string          // the working folder
	// Pins are the mounts that keep something in a writable folder from being changed or
	// replaced. They hold only against the command: anyone outside can still replace them.
	Pins []string
	// Pipes are the named pipes that were found in read-only mounts, which leave them writable.
	Pipes []string
	// CgroupNamespaces says that the command may make them, since it could change no cgroup.
	CgroupNamespaces bool
}

// A planner builds a Layout.
type planner struct {
	dir     string
	machine mountTable
	mounts  map[string]Mount
	links   map[string]string // those that should be visible
	writes  []safepath.Resolution
	reads   []safepath.Resolution
	covers  []safepath.Resolution
	pins    []string
}

// NewPlan checks a request, and creates the paths to be written that are missing.
func NewPlan(r Spec) (*Plan, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	here, err := follow(dir)
	if err != nil {
		return nil, err
	}
	p := &planner{dir: here.Real, mounts: map[string]Mount{}, links: map[string]string{}}
	p.machine = readMountTable()
	p.keepLinks(here)
	p.addPrivateFolders()
	steps := []func(Spec) error{p.addShown, p.addWorkingFolder, p.hide, p.protect, p.create}
	for _, step := range steps {
		if err := step(r); err != nil {
			return nil, err
		}
	}
	return p.layout(), nil
}

// mountOver returns the most specific mount that holds path.
func (p *planner) mountOver(path string) Mount {
	for ; path != "/"; path = filepath.Dir(path) {
		if m, found := p.mounts[path]; found {
			return m
		}
	}
	return Mount{Path: "/", Kind: ReadOnly}
}

// isReplaceable reports whether the command may change the folder that holds path.
func (p *planner) isReplaceable(path string) bool {
	return p.mountOver(filepath.Dir(path)).Kind == Writable
}

func (p *planner) layout() *Plan {
	slices.Sort(p.pins)
	l := &Plan{Dir: p.dir, Pins: slices.Compact(p.pins)}
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		l.Mounts = append(l.Mounts, p.mounts[path])
	}
	for _, path := range slices.Sorted(maps.Keys(p.links)) {
		if isCover(p.mountOver(path).Kind) {
			l.Links = append(l.Links, safepath.Link{Path: path, Target: p.links[path]})
		}
	}
	l.Pipes = p.findPipes()
	l.CgroupNamespaces = cgroupsAreClosed()
	return l
}

func isCover(kind Kind) bool { return kind == Private || kind == Listing }
