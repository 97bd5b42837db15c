package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// hiddenFiles lists the files that the command cannot read, even if they are replaced while it runs.
func (s Spec) hiddenFiles() []string {
	var files []string
	for _, secret := range s.Policy.AllSecrets() {
		files = append(files, secret.File)
	}
	for _, role := range s.Policy.Roles() {
		files = append(files, s.Policy.TokenFile(role))
	}
	return distinctPaths(files)
}

// hideFiles takes the hidden files out of sight.
func (p *planner) hideFiles() error {
	// The folder of a link counts too, since a new file may come with a new link.
	hidden := map[string]bool{}
	var folders []string
	for _, path := range p.spec.hiddenFiles() {
		file, err := follow(path)
		if err != nil {
			return hint.New("the path of a secret's file cannot be followed", "check the policy's file key")
		}
		parent, err := follow(filepath.Dir(path))
		if err != nil {
			return err
		}
		if err := p.checkHideable(file); err != nil {
			return err
		}
		hidden[file.Real] = true
		hidden[filepath.Join(parent.Real, filepath.Base(path))] = true
		folders = append(folders, parent.Real, filepath.Dir(file.Real))
		folders = append(folders, p.foldersOfSuccessors(file)...)
	}
	for _, path := range p.systemSecrets() {
		hidden[path] = true
		folders = append(folders, filepath.Dir(path))
	}
	for path := range hidden {
		delete(p.mounts, path)
		if p.mountOver(path).Kind == Scratch {
			// An overlay goes on showing the mount, whatever happens to the file outside.
			p.mounts[path] = coverFor(path)
		}
	}
	return p.listEachWithout(folders, hidden)
}

// coverFor returns the mount that shows an empty file or folder in place of a real path.
func coverFor(path string) Mount {
	if file.IsFolder(path) {
		return Mount{Path: path, Kind: Listing}
	}
	return Mount{Path: path, Kind: Cover}
}

// foldersOfSuccessors returns where a later version of a file may appear, which is
// wherever a folder or a link on the way to it can be replaced from outside.
func (p *planner) foldersOfSuccessors(file safepath.Resolution) []string {
	var folders []string
	for _, link := range file.Links {
		folders = append(folders, filepath.Dir(link.Path))
	}
	for _, node := range file.Nodes {
		folders = append(folders, filepath.Dir(node))
	}
	return slices.DeleteFunc(folders, func(folder string) bool {
		canBeListed := unix.Access(folder, unix.R_OK) == nil
		return !canBeListed || folder == "/" || belongsToTheKernel(folder, ReadOnly) ||
			p.mountOver(folder).Kind == Writable
	})
}

func (p *planner) checkHideable(file safepath.Resolution) error {
	refuse := func(cause, advice string) error {
		return hint.Add(fmt.Errorf("the command could read a secret's file: %s", cause), advice)
	}
	const move = "move the file out of that path"
	for _, w := range p.writes {
		inside := func(link safepath.Link) bool { return safepath.Within(link.Path, w.Real) }
		if safepath.Within(file.Real, w.Real) || slices.ContainsFunc(file.Links, inside) {
			return refuse("it lies in --write "+w.Given, move)
		}
	}
	if leadsToOneOf(file, p.reads) {
		return refuse("it is a --read path", "remove that flag")
	}
	if leadsToOneOf(file, p.scratches) {
		return refuse("it is a --scratch path", "remove that flag")
	}
	for _, link := range file.Links {
		// The link may come to lead to a new file beside it, which no mount would cover.
		if over := p.mountOver(link.Path); over.Kind == Scratch {
			return refuse("it lies behind a symbolic link in --scratch "+over.Path, move)
		}
	}
	if alias, found := p.visibleAlias(file); found {
		return refuse("another mount shows it as "+alias, move)
	}
	info, err := os.Stat(file.Real)
	switch {
	case err != nil:
		return nil
	case hasOtherNames(info):
		return refuse("it has another hard link", "replace the file with a copy of itself")
	case isInherited(info, false):
		return refuse("it would inherit a descriptor of it", "close that descriptor")
	}
	return nil
}

func (p *planner) listEachWithout(folders []string, hidden map[string]bool) error {
	slices.Sort(folders) // A folder must come before those below it.
	for _, folder := range slices.Compact(folders) {
		if err := p.listWithout(folder, hidden); err != nil {
			return err
		}
	}
	return nil
}

// listWithout replaces a visible folder with a listing of what it holds now, less the
// hidden paths. A mount over just the file would go when a new one is renamed over it.
func (p *planner) listWithout(folder string, hidden map[string]bool) error {
	info, err := os.Stat(folder)
	if p.hides(folder) || p.mountOver(folder).Kind == Scratch || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil // The command is the same user, and cannot get there either.
	}
	entries, listErr := os.ReadDir(folder)
	if err != nil || listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
		return fmt.Errorf("cannot hide a secret's file: %w", file.WithoutPath(errors.Join(err, listErr)))
	}
	p.mounts[folder] = Mount{Path: folder, Kind: Listing, Mode: info.Mode().Perm() | 0o700}
	p.showEntries(folder, entries, hidden)
	return nil
}

// showEntries shows each entry of a folder by itself, unless it is hidden or has a mount.
func (p *planner) showEntries(folder string, entries []fs.DirEntry, hidden map[string]bool) {
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, mounted := p.mounts[path]; mounted || hidden[path] {
			continue
		}
		if entry.Type() != fs.ModeSymlink {
			p.mounts[path] = Mount{Path: path, Kind: ReadOnly}
		} else if target, err := os.Readlink(path); err == nil {
			p.links[path] = target
		}
	}
}
