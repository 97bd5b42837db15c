package mounts

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// showCommand shows the command's program, which need not be on PATH.
func (s *programFinder) showCommand() {
	program := s.lookUp(s.spec.Command)
	s.showProgram(program)
	r, err := follow(program)
	if err != nil || !s.mayFollow(r) {
		return
	}
	if len(r.Links) == 0 {
		s.showPart(r.Real) // The user has named it, so it may be a script with no #! line.
	}
	s.showInterpreter(r.Real)
}

// lookUp returns the file that a shell would run for name, or "".
func (p *planner) lookUp(name string) string {
	paths := []string{name}
	if !strings.Contains(name, "/") {
		paths = nil
		for _, folder := range filepath.SplitList(p.spec.Env["PATH"]) {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	if i := slices.IndexFunc(paths, isExecutable); i >= 0 {
		return paths[i]
	}
	return ""
}

// checkCommand fails if the plan hides the command's program, or its interpreter.
func (p *planner) checkCommand() error {
	program := p.lookUp(p.spec.Command)
	if program == "" {
		return nil // The sandbox reports that, as a shell would.
	}
	var missing []string
	for _, path := range append([]string{program}, p.interpretersOf(program)...) {
		// A planted line or link must not get a key's file into the advice.
		if r, err := follow(path); err == nil && isExecutable(path) {
			missing = append(missing, p.pathsToShow(r)...)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	overlap := func(a, b string) bool { return safepath.Within(a, b) || safepath.Within(b, a) }
	flags := ""
	for _, path := range slices.CompactFunc(missing, overlap) {
		flags += " --read " + safetext.ShellWord(path)
	}
	err := fmt.Errorf("a part of the command %s is hidden, and a command could have planted what leads there",
		p.spec.Command)
	return hint.Add(err, "if you put it there, add"+flags)
}

// pathsToShow returns what --read must name for a program to start.
func (p *planner) pathsToShow(r safepath.Resolution) []string {
	paths := p.hiddenSteps(r)
	finder := p.newProgramFinder()
	for i, path := range paths {
		folder := filepath.Dir(path)
		if project, _, found := strings.Cut(path, "/node_modules/"); found {
			paths[i] = project + "/node_modules"
		} else if filepath.Base(folder) == "bin" && finder.partsOf(filepath.Dir(folder)) != "" {
			paths[i] = filepath.Dir(folder)
		} else if path != r.Real {
			paths = append(paths, r.Real) // --read takes a link only along with its end.
		}
	}
	return paths
}

// interpretersOf returns the programs that the first line of a script starts.
func (p *planner) interpretersOf(script string) []string {
	words := firstLineOf(script)
	if len(words) == 0 {
		return nil
	}
	if filepath.Base(words[0]) == "env" {
		for _, word := range words[1:] {
			if path := p.lookUp(word); path != "" {
				return []string{words[0], path}
			}
		}
	}
	return words[:1]
}

// firstLineOf returns the words after a script's #!.
func firstLineOf(script string) []string {
	line, _, _ := bytes.Cut(startOf(script), []byte("\n"))
	if command, isScript := bytes.CutPrefix(line, []byte("#!")); isScript {
		return strings.Fields(string(command))
	}
	return nil
}

// startOf returns as much of a file as the kernel reads to start it.
func startOf(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may have become a pipe.
	if err != nil {
		return nil
	}
	defer file.Close()
	start := make([]byte, 256)
	n, _ := file.Read(start)
	return start[:n]
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// isProgram also looks inside, since on some disks every file is executable.
func isProgram(path string) bool {
	if !isExecutable(path) {
		return false
	}
	start := startOf(path)
	return bytes.HasPrefix(start, []byte("#!")) || bytes.HasPrefix(start, []byte("\x7fELF"))
}
