package mounts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// showPaths adds the paths that flags name. In a tie, the flag that allows less wins.
func (p *planner) showPaths() (err error) {
	reads := slices.Clone(p.spec.Read)
	if p.spec.CADir != "" {
		reads = append(reads, p.spec.CADir)
	}
	if p.writes, err = p.show("--write", p.spec.Write, Writable); err != nil {
		return err
	}
	if p.scratches, err = p.show("--scratch", p.spec.Scratch, Scratch); err != nil {
		return err
	}
	if p.reads, err = p.show("--read", reads, ReadOnly); err != nil {
		return err
	}
	p.keepLinksTo(p.named())
	return cmp.Or(
		p.checkLinks("--write", p.writes), p.checkLinks("--scratch", p.scratches), p.checkLinks("--read", p.reads))
}

// named returns the paths that flags name.
func (p *planner) named() []safepath.Resolution { return slices.Concat(p.writes, p.scratches, p.reads) }

func (p *planner) show(flag string, paths []string, kind Kind) (shown []safepath.Resolution, err error) {
	for _, path := range paths {
		if path == "" {
			return nil, hint.Add(fmt.Errorf("%s: the path is empty", flag), "give a file or a folder")
		}
		r, err := follow(path)
		if err != nil {
			return nil, fmt.Errorf("%s %w", flag, err)
		}
		if _, err := os.Stat(r.Real); err != nil && kind != Writable {
			return nil, hint.Add(fmt.Errorf("%s %s: %w", flag, path, file.WithoutPath(err)),
				"give a path that exists")
		}
		if r.Real == "/" && kind == ReadOnly {
			p.showRoot()
			shown = append(shown, r)
			continue
		}
		if r.Real == "/" || belongsToTheKernel(r.Real, kind) {
			return nil, hint.Add(fmt.Errorf("%s %s: with that, the command would not be confined", flag, path),
				"name only the ordinary files and folders that it needs")
		}
		if kind == Scratch && !isFileOrFolder(r.Real) {
			return nil, hint.Add(fmt.Errorf("%s %s: it is no ordinary file or folder", flag, path), "give it to --read")
		}
		if kind != ReadOnly && p.holdsHome(r.Real) {
			return nil, hint.Add(
				fmt.Errorf("%s %s: that would open a whole home folder, with its keys and start-up files", flag, path),
				"start in a folder that holds only the work, or name only the files and folders that it must change")
		}
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: kind}
		p.keepLinks(r)
		shown = append(shown, r)
	}
	return shown, nil
}

func belongsToTheKernel(path string, kind Kind) bool {
	return safepath.Within(path, "/proc") ||
		safepath.Within(path, "/dev") && !safepath.Within(path, "/dev/shm") ||
		safepath.Within(path, "/sys") && kind != ReadOnly
}

// showRoot shows all that the root holds, but for the folders that the command has its own of.
func (p *planner) showRoot() {
	entries, _ := os.ReadDir("/") // A root that cannot be listed has nothing more to show.
	p.showEntries("/", entries, map[string]bool{"/dev": true, "/proc": true})
}

// showWorkingFolder leaves the folder empty if it is a private one, or holds a home folder.
func (p *planner) showWorkingFolder() error {
	_, hasMount := p.mounts[p.dir]
	if !hasMount && p.hides(p.dir) && !holdsOneOf(p.dir, p.homes) && !belongsToTheKernel(p.dir, ReadOnly) {
		p.mounts[p.dir] = Mount{Path: p.dir, Kind: ReadOnly}
	}
	return nil
}

// addScratchSubmounts gives each mount below a scratch folder one of its own, since an overlay
// shows only one file system. One that the user cannot change outside stays read-only.
func (p *planner) addScratchSubmounts() {
	for _, m := range p.machine {
		if p.mountOver(m.point).Kind != Scratch || p.isNamed(m.point) || !isFileOrFolder(m.point) {
			continue
		}
		kind := Scratch
		if unix.Access(m.point, unix.R_OK|unix.W_OK) != nil {
			kind = ReadOnly
		}
		p.mounts[m.point] = Mount{Path: m.point, Kind: kind}
	}
}

// create makes the paths to be written that are missing.
func (p *planner) create() error {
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
			return fmt.Errorf("--write %s: cannot create it: %w", r.Given, file.WithoutPath(err))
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

// keepLinks lets the command follow a path, even where a mount covers its links.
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
func (p *planner) checkLinks(flag string, shown []safepath.Resolution) error {
	direct := slices.DeleteFunc(slices.Clone(shown), func(r safepath.Resolution) bool {
		return p.plantedLink(r) != ""
	})
	for _, r := range shown {
		if !leadsToOneOf(r, direct) {
			err := fmt.Errorf("%s %s: %s is a symbolic link that a command could have put there",
				flag, r.Given, p.plantedLink(r))
			return hint.Addf(err, "if you mean where it leads, also give %s %s", flag, r.Real)
		}
	}
	return nil
}

// plantedLink returns the path of a link on the way that a command could have made, or "".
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
