// Package mounts plans which files a confined command sees and may change. It refuses
// a plan that would be less safe than was asked. The sandbox package carries it out.
//
// Start at [NewPlan]. What the command cannot see is listed at the top of hide.go, and what it
// cannot change at the top of protect.go. show.go has --read and --write.
package mounts

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/policy"
)

// A Spec is all that decides a command's files. Paths may be relative.
type Spec struct {
	Command string // It must stay visible.
	Write   []string
	Read    []string

	// These name the files of fetchgate's own. Each path may be "".
	Policy    *policy.Policy
	AuditLog  string
	HostsFile string
	CADir     string
}

// A Kind is what a mount puts at its path.
type Kind uint8

// The kinds.
const (
	ReadOnly Kind = iota // what the machine has there, read-only
	Writable             // what the machine has there, writable
	Private              // an empty folder that the command may write to
	Listing              // a read-only folder that holds only the mounts and links below it
)

// A Mount is one exception to the rule that every file is visible and read-only.
type Mount struct {
	Path string
	Kind Kind
	Mode fs.FileMode // of a Private folder or a Listing
}

// A Plan describes a confined command's files. Its paths have no symbolic links.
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

// A planner builds a Plan.
type planner struct {
	spec    Spec
	dir     string // the working folder
	machine mountTable
	mounts  map[string]Mount
	links   map[string]string // the target of each link that should be visible, by its path
	writes  []safepath.Resolution
	reads   []safepath.Resolution
	private []safepath.Resolution
	pins    []string
}

// NewPlan checks a spec, and creates the paths to be written that are missing.
func NewPlan(spec Spec) (*Plan, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	here, err := follow(dir)
	if err != nil {
		return nil, err
	}
	p := &planner{
		spec:    spec,
		dir:     here.Real,
		machine: readMountTable(),
		mounts:  map[string]Mount{},
		links:   map[string]string{},
	}
	p.keepLinks(here)
	p.hideFolders()
	// Each step judges the mounts that those before it have added.
	steps := []func() error{p.showPaths, p.showWorkingFolder, p.hideFiles, p.protect, p.create, p.checkCommand}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p.plan(), nil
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

// hides reports whether a mount covers what the machine has at path.
func (p *planner) hides(path string) bool {
	kind := p.mountOver(path).Kind
	return kind == Private || kind == Listing
}

// isReplaceable reports whether the command may change the folder that holds path.
func (p *planner) isReplaceable(path string) bool {
	return p.mountOver(filepath.Dir(path)).Kind == Writable
}

func (p *planner) plan() *Plan {
	slices.Sort(p.pins)
	plan := &Plan{Dir: p.dir, Pins: slices.Compact(p.pins)}
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		plan.Mounts = append(plan.Mounts, p.mounts[path])
	}
	for _, path := range slices.Sorted(maps.Keys(p.links)) {
		if p.hides(path) {
			plan.Links = append(plan.Links, safepath.Link{Path: path, Target: p.links[path]})
		}
	}
	plan.Pipes = p.findPipes()
	plan.CgroupNamespaces = cgroupsAreClosed()
	return plan
}

// distinctPaths returns each path once, in its order, and leaves out "".
func distinctPaths(paths []string) []string {
	var distinct []string
	for _, path := range paths {
		if path != "" && !slices.Contains(distinct, path) {
			distinct = append(distinct, path)
		}
	}
	return distinct
}
