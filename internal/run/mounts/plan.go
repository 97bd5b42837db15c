// Package mounts plans which files a confined command sees and may change. It refuses
// a plan that would be less safe than was asked. The sandbox package carries it out.
//
// The root starts empty. [NewPlan] lists the steps that fill it: system.go has the system's
// folders, private.go the home and temporary folders, show.go the paths that flags name, and
// programs.go those on PATH. homes.go and hide*.go take secrets out of what is shown, and
// protect.go lists what cannot be changed. agent.go has a coding agent's settings and history.
// trust.go adds the run's CA to the roots that are shown.
package mounts

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/run/trust"
	"github.com/fetchgate/fetchgate/policy"
)

// A Spec is all that decides a command's files. Paths may be relative.
type Spec struct {
	Command string            // It must stay visible.
	Env     map[string]string // the command's, which says where its programs are
	Write   []string
	Read    []string
	Scratch []string
	Seeds   []Seed // Those that lie in no private folder are left out.
	Agent   AgentHome

	// These name the files of fetchgate's own. Each path may be "".
	Policy    *policy.Policy
	AuditLog  string
	HostsFile string
	CADir     string

	Trust *trust.Installation // Its files are in CADir.

	// Journal gets what is to be swept and undone at the run's end, even if planning fails.
	Journal *sweep.Journal
}

// A planner builds a Plan.
type planner struct {
	spec        Spec
	dir         string   // the working folder
	home        string   // the real path of HOME, or ""
	homes       []string // the real paths of the user's home folders, and of those that hold everyone's
	machine     mountTable
	mounts      map[string]Mount
	links       map[string]string // the target of each link that should be visible, by its path
	pins        map[string]Watch
	seeds       []Seed
	writes      []safepath.Resolution
	reads       []safepath.Resolution
	scratches   []safepath.Resolution
	private     []safepath.Resolution
	work        workState
	homeAliases []string // where other mounts show homes
	history     string   // the folder that holds the agent's

	systemPipes []string // the named pipes among the system's settings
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
		pins:    map[string]Watch{},
		seeds:   slices.Clone(spec.Seeds),
	}
	p.keepLinks(here)
	p.findHomes()
	p.showSystem()
	p.addPrivateFolders()
	// Each step judges the mounts that those before it have added.
	steps := []func() error{
		p.showPaths,
		p.showWorkingFolder,
		p.showCheckout,
		p.showPrograms,
		p.hideHomes,
		p.hideStateFolder,
		p.hideFiles,
		p.addAgentSettings,
		p.protect,
		p.create,
		p.guardWork,
		p.checkCommand,
		p.addCAToRoots,
		p.addLaunchers,
		p.addAgentProjectFiles,
		p.addAgentHistory,
	}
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
	return emptyRoot
}

// hides reports whether the command cannot see what the machine has at path.
func (p *planner) hides(path string) bool { return !p.mountOver(path).showsOutside() }

// isReplaceable reports whether the command may change the folder that holds path.
func (p *planner) isReplaceable(path string) bool {
	return p.mountOver(filepath.Dir(path)).Kind == Writable
}

// isRedundant reports whether the mount above m does the same already. To keep both would
// only make a rename from one into the other fail.
func (p *planner) isRedundant(m Mount) bool {
	above := p.mountOver(filepath.Dir(m.Path))
	if m.Kind == Private {
		// It hides nothing, and there is no place to mount it.
		return above.showsOutside() && !file.IsFolder(m.Path)
	}
	return m.showsOutside() && above.showsOutside() && m.Kind == above.Kind
}

func (p *planner) plan() *Plan {
	plan := &Plan{Dir: p.dir, History: p.history, Pipes: p.findPipes()}
	plan.judgeCgroups()
	maps.DeleteFunc(p.mounts, func(_ string, m Mount) bool { return p.isRedundant(m) })
	p.addScratchSubmounts()
	p.pinCoversInScratch()
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		plan.Mounts = append(plan.Mounts, p.mounts[path])
	}
	for _, path := range slices.Sorted(maps.Keys(p.links)) {
		if p.mountOver(path).startsEmpty() && !belongsToTheKernel(path, ReadOnly) {
			plan.Links = append(plan.Links, safepath.Link{Path: path, Target: p.links[path]})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.pins)) {
		plan.Pins = append(plan.Pins, Pin{Path: path, Watch: p.pins[path]})
	}
	plan.Seeds = p.placeSeeds()
	plan.Withheld = p.work.Withheld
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
