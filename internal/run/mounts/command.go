package mounts

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// checkCommand fails if the plan hides the command's program, or its interpreter.
func (p *planner) checkCommand() error {
	name := p.spec.Command
	program, err := exec.LookPath(name)
	if err != nil {
		return nil // The sandbox reports that, as a shell would.
	}
	var missing []string
	for _, path := range append([]string{program}, interpretersOf(program)...) {
		r, err := follow(path)
		if err != nil {
			continue
		}
		for _, link := range r.Links {
			if p.hides(link.Path) && p.links[link.Path] != link.Target {
				missing = append(missing, p.pathToShow(link.Path))
			}
		}
		if p.hides(r.Real) {
			missing = append(missing, p.pathToShow(r.Real))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	overlap := func(a, b string) bool { return safepath.Within(a, b) || safepath.Within(b, a) }
	missing = slices.CompactFunc(missing, overlap)
	return hint.Addf(fmt.Errorf("--confine hides the command %s, or a part of it", name),
		"add --read %s", strings.Join(missing, " --read "))
}

// pathToShow returns the installation that a hidden program belongs to, if it can tell.
func (p *planner) pathToShow(path string) string {
	cover := p.mountOver(path).Path
	// Folders such as ~/.cargo, ~/.docker and ~/.local hold credentials beside their programs.
	holdsMore := func(folder string) bool {
		isDotFolder := filepath.Dir(folder) == cover && strings.HasPrefix(filepath.Base(folder), ".")
		return isDotFolder || safepath.Within(cover, folder)
	}
	if prefix, _, found := strings.Cut(path, "/lib/node_modules/"); found && !holdsMore(prefix) {
		return prefix
	}
	if project, _, found := strings.Cut(path, "/node_modules/"); found {
		return project + "/node_modules"
	}
	folder := filepath.Dir(path)
	installation := filepath.Dir(folder)
	switch {
	case filepath.Base(folder) == "bin" && !holdsMore(installation):
		return installation
	case filepath.Base(folder) == "shims" && !safepath.Within(cover, installation):
		return installation
	}
	return path
}

// interpretersOf returns the programs that the first line of a script starts.
func interpretersOf(script string) []string {
	file, err := os.OpenFile(script, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may be a pipe.
	if err != nil {
		return nil
	}
	defer file.Close()
	const maxLineBytes = 256
	line, _ := bufio.NewReader(io.LimitReader(file, maxLineBytes)).ReadString('\n')
	command, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(command)
	if !isScript || len(words) == 0 {
		return nil
	}
	programs := []string{words[0]}
	if filepath.Base(words[0]) != "env" {
		return programs
	}
	for _, word := range words[1:] {
		if path, err := exec.LookPath(word); err == nil {
			return append(programs, path)
		}
	}
	return programs
}
