package mounts

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/sweep"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// An AgentHome is what a coding agent finds in its private home. The zero value is no agent's.
type AgentHome struct {
	Name     string
	Path     string
	Settings []Seed
	History  []string // relative to Path; a folder ends in /
	// ProjectFiles has contents by relative paths, below the working folder or any above it.
	ProjectFiles map[string]string
}

// addAgentSettings refuses a plan under which the agent would find the user's own settings or
// history, unless a flag names exactly that path.
func (p *planner) addAgentSettings() error {
	home := p.spec.Agent
	var paths []string
	for _, seed := range home.Settings {
		paths = append(paths, seed.Path)
	}
	for _, name := range home.History {
		paths = append(paths, filepath.Join(home.Path, name))
	}
	for _, path := range paths {
		inside := p.pathInside(path)
		over := p.mountOver(inside)
		switch {
		case over.Kind == Private || p.isNamed(inside):
		case over.Path == "/":
			// A link that a program needs leads out of the home, to where the command has nothing.
			p.mounts[filepath.Dir(inside)] = Mount{Path: filepath.Dir(inside), Kind: Private, Mode: 0o700}
		default:
			err := fmt.Errorf("--agent %s needs a %s of its own, but the command is to see your %s",
				home.Name, safetext.ShellWord(path), safetext.ShellWord(over.Path))
			return hint.Add(err, "start in a project's folder, and name only the files and folders that the agent needs")
		}
	}
	p.seeds = append(p.seeds, home.Settings...)
	return nil
}

func (p *planner) addAgentProjectFiles() error {
	for name, content := range p.spec.Agent.ProjectFiles {
		for _, project := range wayTo(p.dir).Nodes {
			p.addProjectFile(filepath.Join(project, name), content)
		}
	}
	return nil
}

// addProjectFile turns the file's folder into a read-only listing that has it, so that nothing
// is made outside. A folder that the command may really change is left to the agent.
func (p *planner) addProjectFile(path, content string) {
	folder := filepath.Dir(path)
	if p.hides(folder) || p.isWritable(folder) || !isRealFolder(folder) {
		return
	}
	// What a mount hides in a scratch folder stays hidden only as long as the overlay is there.
	if p.mountOver(folder).Kind == Scratch && holdsOneOf(folder, slices.Collect(maps.Keys(p.mounts))) {
		return
	}
	entries := listSome(folder, maxLooseEntries+1)
	if len(entries) > maxLooseEntries {
		return
	}
	p.mounts[folder] = Mount{Path: folder, Kind: Listing, Mode: 0o755}
	p.showEntries(folder, entries, nil)
	if _, err := os.Lstat(path); err != nil {
		p.mounts[path] = Mount{Path: path, Kind: Cover, Content: content}
	}
}

// addAgentHistory shows the agent what its earlier runs in this working folder have kept. Each
// part is a mount, so no command can put a link in its place, and fetchgate never looks inside.
func (p *planner) addAgentHistory() error {
	if len(p.spec.Agent.History) == 0 {
		return nil
	}
	all, err := sweep.MakeStateFolder("history")
	if err != nil {
		return hint.Add(fmt.Errorf("cannot keep the agent's history: %w", err), "set XDG_STATE_HOME to a folder of your own")
	}
	digest := sha256.Sum256([]byte(p.dir))
	history := filepath.Join(all, p.spec.Agent.Name, fmt.Sprintf("%x", digest[:16]))
	for _, name := range p.spec.Agent.History {
		inside := p.pathInside(filepath.Join(p.spec.Agent.Path, name))
		if p.isNamed(inside) {
			continue
		}
		// The agent's script that cleans its history would change whatever is mounted in there.
		if holdsOneOf(inside, slices.Collect(maps.Keys(p.mounts))) {
			err := fmt.Errorf("--agent %s keeps its own history in %s, but the command is to see a path of yours in there",
				p.spec.Agent.Name, safetext.ShellWord(inside))
			return hint.Add(err, "copy what the agent needs to another folder, and name that")
		}
		source := filepath.Join(history, name)
		isFolder := strings.HasSuffix(name, "/")
		if err := makeHistory(source, isFolder); err != nil {
			return hint.Add(fmt.Errorf("cannot keep the agent's history: %w", err), "remove "+safetext.ShellWord(history))
		}
		if isFolder {
			p.history = history
		}
		p.mounts[inside] = Mount{Path: inside, Kind: Writable, Source: source}
	}
	return nil
}

// makeHistory makes one part of a history, or opens it again if an earlier command has closed it.
func makeHistory(path string, isFolder bool) error {
	if r, err := follow(path); err != nil || len(r.Links) > 0 {
		return fmt.Errorf("%s leads through a symbolic link, or cannot be reached", path)
	}
	if isFolder {
		return cmp.Or(safepath.MkdirAll(path, 0o700), os.Chmod(path, 0o700))
	}
	if err := createFile(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o600)
}
