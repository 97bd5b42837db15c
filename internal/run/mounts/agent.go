package mounts

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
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

// addAgentHistory shows the agent what its earlier runs in this working folder have kept. Each
// part is a mount, so no command can put a link in its place, and fetchgate never looks inside.
func (p *planner) addAgentHistory() error {
	home := p.spec.Agent
	for _, name := range home.History {
		inside := p.pathInside(filepath.Join(home.Path, name))
		if p.isNamed(inside) {
			continue
		}
		source, err := p.makeHistory(name)
		if err != nil {
			return hint.Add(fmt.Errorf("cannot keep the agent's history: %w", err),
				"set XDG_STATE_HOME to a folder of your own")
		}
		p.mounts[inside] = Mount{Path: inside, Kind: Writable, Source: source}
	}
	return nil
}

// makeHistory returns the real path at which one part of the history is kept.
func (p *planner) makeHistory(name string) (string, error) {
	history, err := sweep.MakeStateFolder("history")
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(p.dir))
	path := filepath.Join(history, p.spec.Agent.Name, fmt.Sprintf("%x", digest[:16]), name)
	if r, err := follow(path); err != nil || len(r.Links) > 0 {
		return "", fmt.Errorf("%s leads through a symbolic link, or cannot be reached", path)
	}
	if strings.HasSuffix(name, "/") {
		err = safepath.MkdirAll(path, 0o700)
	} else if err = safepath.MkdirAll(filepath.Dir(path), 0o700); err == nil && !file.Exists(path) {
		err = touch(path)
	}
	if err != nil {
		return "", err
	}
	// An earlier command may have closed it to the next one.
	if file.IsFolder(path) {
		return path, os.Chmod(path, 0o700)
	}
	return path, os.Chmod(path, 0o600)
}

// touch creates a file that another run may be creating too.
func touch(path string) error {
	created, err := safepath.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return created.Close()
}
