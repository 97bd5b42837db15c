package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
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

// hideFolders lists the folders that the command gets empty and writable.
func (p *planner) hideFolders() {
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
	p.private = append(p.private, r)
	p.keepLinks(r)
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
	// A folder must come before those below it.
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		if err := p.listWithout(folder, hidden); err != nil {
			return err
		}
	}
	return nil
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
	if _, shown := p.mounts[file.Real]; shown {
		return refuse("it is a --read path", "remove that flag")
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

// listWithout replaces a visible folder with a listing of what it holds now, less the
// hidden paths. A mount over just the file would go when a new one is renamed over it.
func (p *planner) listWithout(folder string, hidden map[string]bool) error {
	info, err := os.Stat(folder)
	if p.hides(folder) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil // The command is the same user, and cannot get there either.
	}
	if folder == "/" {
		return hint.New("a secret's file lies in /, where it cannot be hidden",
			"move it into a folder of its own")
	}
	entries, listErr := os.ReadDir(folder)
	if err != nil || listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
		return fmt.Errorf("cannot hide a secret's file: %w", file.WithoutPath(errors.Join(err, listErr)))
	}
	p.mounts[folder] = Mount{Path: folder, Kind: Listing, Mode: info.Mode().Perm() | 0o700}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, mounted := p.mounts[path]; mounted || hidden[path] {
			continue
		}
		if target, err := os.Readlink(path); err == nil {
			p.links[path] = target
		} else {
			p.mounts[path] = Mount{Path: path, Kind: ReadOnly}
		}
	}
	return nil
}
