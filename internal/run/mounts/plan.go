// Package mounts plans which files a confined command sees and may change. It refuses
// a plan that would be less safe than was asked. The sandbox package carries it out.
package mounts

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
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

func (p *planner) addPrivateFolders() {
	const shared = 0o777 | fs.ModeSticky
	for _, path := range []string{"/tmp", "/var/tmp", "/dev/shm", os.Getenv("TMPDIR")} {
		p.addPrivate(path, shared)
	}
	p.addPrivate("/run", 0o755)
	p.addPrivate(os.Getenv("XDG_RUNTIME_DIR"), 0o700)
	p.addHome(os.Getenv("HOME"))
	// HOME may name another folder than the one in which ssh keeps its keys.
	if account, err := user.Current(); err == nil {
		if info, err := os.Stat(account.HomeDir); err == nil && isOwn(info) {
			p.addHome(account.HomeDir)
		}
	}
}

// addHome hides a home folder wherever the machine has mounted it.
func (p *planner) addHome(path string) {
	home, err := follow(path)
	if path == "" || err != nil || home.Real == "/" {
		return
	}
	p.addPrivate(path, 0o700)
	for _, alias := range p.machine.aliasesOf(home.Real) {
		p.addPrivate(alias, 0o700)
	}
}

// addPrivate passes over a path that is no folder, since nothing is there to hide.
func (p *planner) addPrivate(path string, mode fs.FileMode) {
	r, err := follow(path)
	if path == "" || err != nil || r.Real == "/" {
		return
	}
	if info, err := os.Stat(r.Real); err != nil || !info.IsDir() {
		return
	}
	if _, seen := p.mounts[r.Real]; !seen {
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: Private, Mode: mode}
	}
	p.covers = append(p.covers, r)
	p.keepLinks(r)
}

// addShown adds the paths to write and then those to read, which win a tie.
func (p *planner) addShown(r Spec) (err error) {
	if p.writes, err = p.show("--write", r.Write, Writable); err != nil {
		return err
	}
	if p.reads, err = p.show("--read", r.Read, ReadOnly); err != nil {
		return err
	}
	if err := p.checkLinks("--write", p.writes); err != nil {
		return err
	}
	if err := p.checkLinks("--read", p.reads); err != nil {
		return err
	}
	p.keepLinksTo(slices.Concat(p.writes, p.reads))
	return nil
}

func (p *planner) show(flag string, paths []string, kind Kind) (routes []safepath.Resolution, err error) {
	for _, path := range paths {
		if path == "" {
			return nil, hint.Add(fmt.Errorf("%s: the path is empty", flag), "give a file or a folder")
		}
		r, err := follow(path)
		if err != nil {
			return nil, fmt.Errorf("%s %w", flag, err)
		}
		if _, err := os.Stat(r.Real); err != nil && kind == ReadOnly {
			return nil, hint.Add(fmt.Errorf("%s %s: %w", flag, path, withoutPath(err)),
				"give a path that exists")
		}
		if r.Real == "/" && kind == ReadOnly {
			continue
		}
		if r.Real == "/" || belongsToTheKernel(r.Real, kind) {
			return nil, hint.Add(fmt.Errorf("%s %s: with that, the command would not be confined", flag, path),
				"name only the ordinary files and folders that it needs")
		}
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: kind}
		p.keepLinks(r)
		routes = append(routes, r)
	}
	return routes, nil
}

func belongsToTheKernel(path string, kind Kind) bool {
	return safepath.Within(path, "/proc") ||
		safepath.Within(path, "/dev") && !safepath.Within(path, "/dev/shm") ||
		safepath.Within(path, "/sys") && kind == Writable
}

// addWorkingFolder keeps the working folder visible, unless that would undo a private one.
func (p *planner) addWorkingFolder(Spec) error {
	over := p.mountOver(p.dir)
	if over.Kind != Private {
		return nil
	}
	if over.Path == p.dir {
		return hint.Add(fmt.Errorf("the working folder is %s, which --confine hides", p.dir),
			"run it from a folder that holds only its work, or add --read . to show all of it")
	}
	p.mounts[p.dir] = Mount{Path: p.dir, Kind: ReadOnly}
	return nil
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

// create makes the paths to be written that are missing.
func (p *planner) create(Spec) error {
	for _, r := range p.writes {
		info, err := os.Stat(r.Real)
		if err == nil && info.Mode().IsRegular() && hasOtherNames(info) {
			return fmt.Errorf("--write %s: %w", r.Given, safepath.ErrHardLink)
		}
		if err == nil {
			continue
		}
		if strings.HasSuffix(r.Given, "/") {
			err = safepath.MkdirAll(r.Real, 0o777)
		} else {
			err = createFile(r.Real)
		}
		if err != nil {
			return fmt.Errorf("--write %s: cannot create it: %w", r.Given, withoutPath(err))
		}
	}
	return nil
}

func createFile(path string) error {
	if err := safepath.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := safepath.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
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
