package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// protect keeps the command from changing or replacing the protected files, and
// from getting round any mount that lies in a writable folder.
func (p *planner) protect(r Spec) error {
	for _, path := range r.Protected {
		if err := p.protectFile(path); err != nil {
			return err
		}
	}
	for _, kept := range slices.Concat(p.reads, p.covers) {
		if p.mounts[kept.Real].Kind != Writable {
			p.pin(kept)
		}
	}
	return nil
}

func (p *planner) protectFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("cannot protect %s: %w", path, withoutPath(err))
	}
	r, err := follow(path)
	if err != nil {
		return err
	}
	refuse := func(cause, advice string) error {
		return hint.Add(fmt.Errorf("the command could change %s: %s", path, cause), advice)
	}
	if p.mounts[r.Real].Kind == Writable {
		return refuse("it is a --write path", "remove that flag")
	}
	// A terminal or /dev/null keeps nothing that could be changed.
	isDevice := info.Mode()&fs.ModeCharDevice != 0
	if !isDevice && isInherited(info, true) {
		return refuse("it would inherit a descriptor that writes to it",
			"name a file that is not the command's output, nor open in the shell")
	}
	if isNamedPipe(r.Real) && !isCover(p.mountOver(r.Real).Kind) {
		return refuse("it is a named pipe, which a read-only mount leaves writable",
			"name an ordinary file, or a pipe in a folder that --confine hides")
	}
	if len(p.writes) > 0 && hasOtherNames(info) {
		return refuse("it has another hard link", "replace the file with a copy of itself")
	}
	for _, link := range r.Links {
		if p.isReplaceable(link.Path) {
			return refuse(link.Path+" is a symbolic link in a writable folder", "name the file as "+r.Real)
		}
	}
	if alias, found := p.writableAlias(r); found {
		return refuse("another mount shows it, or its folder, as the writable "+alias,
			"move it out of that folder")
	}

	if p.mountOver(r.Real).Kind == Writable {
		p.mounts[r.Real] = Mount{Path: r.Real, Kind: ReadOnly}
	}
	p.pin(r)
	return nil
}

func isNamedPipe(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// pin makes a mount point of each folder on a route that could be renamed otherwise.
func (p *planner) pin(r safepath.Resolution) {
	for _, node := range r.Nodes {
		if !p.isReplaceable(node) {
			continue
		}
		p.pins = append(p.pins, node)
		if _, mounted := p.mounts[node]; !mounted {
			p.mounts[node] = Mount{Path: node, Kind: Writable}
		}
	}
}

// hide takes the hidden files out of sight.
func (p *planner) hide(r Spec) error {
	// The folder of a link counts too, since a new file may come with a new link.
	hidden := map[string]bool{}
	var folders []string
	for _, path := range r.Hidden {
		file, err := follow(path)
		if err != nil {
			return hint.Add(errors.New("the path of a secret's file cannot be followed"),
				"check the policy's file key")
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
	if isCover(p.mountOver(folder).Kind) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil // The command is the same user, and cannot get there either.
	}
	if folder == "/" {
		return hint.Add(errors.New("a secret's file lies in /, where it cannot be hidden"),
			"move it into a folder of its own")
	}
	entries, listErr := os.ReadDir(folder)
	if err != nil || listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
		return fmt.Errorf("cannot hide a secret's file: %w", withoutPath(errors.Join(err, listErr)))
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

// isInherited reports whether a command would get a descriptor of a file.
func isInherited(file fs.FileInfo, onlyForWriting bool) bool {
	entries, _ := os.ReadDir("/proc/self/fd") // Without /proc, the sandbox fails too.
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		info, err := os.Stat("/proc/self/fd/" + entry.Name())
		if err != nil || !os.SameFile(info, file) {
			continue
		}
		descriptorFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		statusFlags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		writes := statusFlags&unix.O_ACCMODE != unix.O_RDONLY
		if descriptorFlags&unix.FD_CLOEXEC == 0 && (writes || !onlyForWriting) {
			return true
		}
	}
	return false
}
