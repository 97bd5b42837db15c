package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

// This file shows the programs on PATH. What they need to start is listed in programs_layouts.go,
// and programs_links.go decides which links may lead to them.

// programFolderNames are those of folders that hold only programs.
var programFolderNames = []string{"bin", "sbin", ".bin", "shims", "condabin"}

// packagedFolders are large, and their links lead only to the system's own files.
var packagedFolders = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/nix/store"}

// maxLooseEntries bounds the search in a folder that holds more than programs.
const maxLooseEntries = 500

// showPrograms shows the programs on PATH and the command, and what they need to start.
func (p *planner) showPrograms() error {
	s := p.newProgramFinder()
	// A relative folder is part of the work, and changes its meaning with each cd.
	folders := slices.DeleteFunc(distinctPaths(filepath.SplitList(p.spec.Env["PATH"])),
		func(folder string) bool { return !filepath.IsAbs(folder) })

	s.addCaches()
	s.showManagers(folders)
	for _, path := range p.expand(installations) {
		if prefix, ok := s.reach(path); ok {
			s.showInstallation(prefix)
		}
	}
	for _, folder := range folders {
		s.showProgramFolder(folder)
	}
	s.showCommand()
	s.makeWritable()
	p.protectSelf()
	return s.hideLogins()
}

// A programFinder adds programs to a plan. It passes over whatever it cannot read or believe.
type programFinder struct {
	*planner
	personal []string        // the real paths of personalFolders
	shown    []string        // the folders that it has shown, and the installations that are visible anyway
	writable []string        // the hidden folders that tools must be able to write
	seen     map[string]bool // the installations and interpreters that it has dealt with
}

func (p *planner) newProgramFinder() *programFinder {
	return &programFinder{planner: p, personal: realPaths(p.expand(personalFolders)), seen: map[string]bool{}}
}

// expand returns the absolute paths in a list of folders.
func (p *planner) expand(folders string) []string {
	var paths []string
	for folder := range strings.FieldsSeq(folders) {
		first, rest, _ := strings.Cut(folder, "/")
		starts := []string{os.Getenv("HOME")}
		if variable, found := strings.CutPrefix(first, "$"); found {
			starts = filepath.SplitList(p.spec.Env[variable])
		}
		for _, start := range starts {
			if filepath.IsAbs(start) {
				paths = append(paths, filepath.Join(start, rest))
			}
		}
	}
	return distinctPaths(paths)
}

func realPaths(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if r, err := follow(path); err == nil {
			resolved = append(resolved, r.Real)
		}
	}
	return resolved
}

func (s *programFinder) showProgramFolder(path string) {
	folder, ok := s.reach(path)
	if !ok || s.isPersonal(folder) {
		return
	}
	isWhole := slices.Contains(programFolderNames, filepath.Base(folder))
	if isWhole {
		s.showInstallationOf(folder)
		s.showPart(folder)
	}
	switch {
	case s.hides(folder):
		s.showLoosePrograms(folder)
	case !slices.ContainsFunc(packagedFolders, func(top string) bool { return safepath.Within(folder, top) }):
		s.showLinkedPrograms(folder)
	}
}

// showLoosePrograms shows only the programs in a folder, which may be a project's own.
func (s *programFinder) showLoosePrograms(folder string) {
	entries := listSome(folder, maxLooseEntries+1)
	if len(entries) > maxLooseEntries {
		return
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			s.showProgram(filepath.Join(folder, entry.Name()))
		}
	}
}

// showLinkedPrograms shows where the links and scripts in a visible folder lead.
func (s *programFinder) showLinkedPrograms(folder string) {
	// One entry stands for all, since trust depends on the folder.
	if first := listSome(folder, 1); len(first) == 0 || !s.isUsersOwn(filepath.Join(folder, first[0].Name())) {
		return
	}
	// The system's scripts name the system's interpreters, and reading them all would take time.
	readsScripts := slices.Contains(safepath.DotfileFolders(), folder)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.Type() == fs.ModeSymlink:
			s.showProgram(path)
		case entry.Type().IsRegular() && readsScripts:
			s.showInterpreter(path)
		}
	}
}

// showProgram shows one program, with its installation if it has one.
func (s *programFinder) showProgram(path string) {
	r, err := follow(path)
	if err != nil || len(s.hiddenSteps(r)) == 0 || !isProgram(r.Real) {
		return
	}
	if program, ok := s.reach(path); ok && s.hides(program) {
		s.showInstallationOf(filepath.Dir(program))
		s.showPart(program)
	}
}

// showInterpreter believes a script's first line only where it would believe a link.
func (s *programFinder) showInterpreter(script string) {
	words := firstLineOf(script)
	if len(words) == 0 || !filepath.IsAbs(words[0]) || s.seen[words[0]] || !s.isUsersOwn(script) {
		return
	}
	s.seen[words[0]] = true
	s.showProgram(words[0])
}

// protectSelf keeps the command from replacing the fetchgate that the next run will start.
func (p *planner) protectSelf() {
	self, err := os.Executable()
	if err != nil {
		return
	}
	r, err := follow(self)
	if _, named := p.mounts[r.Real]; err != nil || named || !p.isReplaceable(r.Real) {
		return
	}
	p.mounts[r.Real] = Mount{Path: r.Real, Kind: ReadOnly}
	p.pin(r)
}
