package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
)

// addPrivateFolders lists the folders that the command gets empty and writable.
func (p *planner) addPrivateFolders() {
	const shared = 0o777 | fs.ModeSticky
	for _, path := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		p.addPrivate(path, shared)
	}
	if path := os.Getenv("TMPDIR"); file.IsFolder(path) {
		p.addPrivate(path, shared)
	}
	p.addPrivate("/run", 0o755)
	p.addPrivate("/var/run", 0o755)
	p.addPrivate(os.Getenv("XDG_RUNTIME_DIR"), 0o700)
	for _, path := range ownHomes() {
		p.addPrivate(path, 0o700)
	}
}

func (p *planner) addPrivate(path string, mode fs.FileMode) {
	r, err := follow(path)
	if err != nil || r.Real == "/" || belongsToTheKernel(r.Real, Private) {
		return
	}
	if info, err := os.Stat(r.Real); err == nil && !info.IsDir() {
		return
	}
	if p.mounts[r.Real].Kind != Private {
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: Private, Mode: mode}
	}
	if file.IsFolder(r.Real) {
		p.private = append(p.private, r)
	}
	p.keepLinks(r)
}

// placeSeeds returns the seeds that lie in a private folder, by their real paths. Whatever a
// flag shows at such a path comes first.
func (p *planner) placeSeeds() (placed []Seed) {
	for _, seed := range p.seeds {
		seed.Path = p.pathInside(seed.Path)
		if p.mountOver(seed.Path).Kind == Private {
			placed = append(placed, seed)
		}
	}
	return placed
}

// pathInside follows only the links that the command has too.
func (p *planner) pathInside(path string) string {
	inside := "/"
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		inside = filepath.Join(inside, name)
		if _, isLink := p.links[inside]; !isLink {
			continue
		}
		if r, err := follow(inside); err == nil {
			inside = r.Real
		}
	}
	return inside
}
