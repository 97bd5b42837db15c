package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// git saves its config by renaming a new file over it, which would knock a mount off. But it
// follows a link first. So for a run, config becomes a link into a subfolder, and the mount goes
// on that folder: git outside finds the real file there, and git inside a private copy.
//
// Each step leaves a repository that works, so a kill does no harm.

const (
	// HoldFolder is that subfolder of a git folder.
	HoldFolder = "fetchgate"
	// SameFolder is a commondir that changes nothing. It is there to be mounted on.
	SameFolder = "./\n"

	// madeHooks marks that a hold has made the folder of hooks, for the last run to remove it.
	madeHooks    = HoldFolder + "/made-hooks"
	lockPatience = 5 * time.Second
)

// ConfigNames are a git folder's files of settings.
var ConfigNames = []string{"config", "config.worktree"}

// IsHoldLink reports whether a link in a git folder is one that a [Hold] makes.
func IsHoldLink(name, target string) bool {
	return slices.ContainsFunc(ConfigNames, func(config string) bool {
		return (name == config || name == config+".lock") && target == HoldFolder+"/"+config
	})
}

// A Hold keeps a git folder ready for mounts. Several runs may have one at once, and the last
// to end puts everything back.
type Hold struct {
	root   *os.Root
	folder *os.File // HoldFolder, on which each run has a shared lock
	owner  *syscall.Stat_t
}

// NewHold takes a hold on a git folder.
func NewHold(dir string) (*Hold, error) {
	root, _, err := safepath.OpenParent(filepath.Join(dir, "HEAD"))
	if err != nil {
		return nil, err
	}
	h := &Hold{root: root}
	if err := retry(h.lock); err != nil {
		root.Close()
		return nil, err
	}
	return h, nil
}

// Path returns that of the hold's folder.
func (h *Hold) Path() string { return filepath.Join(h.root.Name(), HoldFolder) }

// retry repeats a step for as long as it finds something in use.
func retry(step func() error) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(2 * time.Millisecond) {
		err := step()
		isBusy := errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.EWOULDBLOCK)
		if !isBusy || time.Now().After(deadline) {
			return err
		}
	}
}

// lock makes the hold's folder if need be, and takes a shared lock on it.
func (h *Hold) lock() error {
	info, err := h.root.Stat(".")
	if err != nil {
		return err
	}
	h.owner = info.Sys().(*syscall.Stat_t)
	if err := h.root.Mkdir(HoldFolder, info.Mode().Perm()); err == nil {
		// Whoever shares the repository must be able to save its config.
		_ = h.root.Chmod(HoldFolder, info.Mode())
		h.giveToOwner(HoldFolder)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := h.root.OpenFile(HoldFolder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return syscall.EWOULDBLOCK // The last run has just removed it.
	}
	if err != nil {
		return err
	}
	h.folder = folder
	if err = h.flock(syscall.LOCK_SH); err != nil {
		folder.Close()
	}
	return err
}

// flock also fails if the folder was removed before the lock was had.
func (h *Hold) flock(how int) error {
	if err := syscall.Flock(int(h.folder.Fd()), how|syscall.LOCK_NB); err != nil {
		return err
	}
	locked, _ := h.folder.Stat() // SameFile is false if either is missing.
	current, _ := h.root.Lstat(HoldFolder)
	if !os.SameFile(locked, current) {
		return syscall.EWOULDBLOCK
	}
	return nil
}

// giveToOwner matters when root runs in another user's repository. Nobody else can do it.
func (h *Hold) giveToOwner(name string) {
	_ = h.root.Lchown(name, int(h.owner.Uid), int(h.owner.Gid))
}

func (h *Hold) isLink(name string) bool {
	target, _ := h.root.Readlink(name)
	return IsHoldLink(name, target)
}

// Move puts one of [ConfigNames] into the hold's folder, and a link in its place.
// A missing file becomes an empty one.
func (h *Hold) Move(name string) error {
	if h.isLink(name) {
		return nil
	}
	// The link is itself git's lock, so one that a kill has left can be told from git's own.
	moved, lock := HoldFolder+"/"+name, name+".lock"
	if err := retry(func() error { return h.root.Symlink(moved, lock) }); err != nil {
		return h.explainLock(err, lock)
	}
	if h.isLink(name) {
		return h.root.Remove(lock) // Another run was first.
	}
	_ = h.root.Remove(moved) // Only a kill leaves one, and the next step fails if it stays.
	err := h.root.Link(name, moved)
	if errors.Is(err, fs.ErrNotExist) {
		err = h.create(moved, "")
	}
	if err != nil {
		return errors.Join(err, h.root.Remove(lock))
	}
	h.giveToOwner(lock)
	return h.root.Rename(lock, name)
}

func (h *Hold) explainLock(err error, lock string) error {
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return hint.Add(fmt.Errorf("%s: %w", filepath.Join(h.root.Name(), lock), fs.ErrExist),
		"if no git is running, remove that file")
}

func (h *Hold) create(name, content string) error {
	f, err := h.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	h.giveToOwner(name)
	return errors.Join(err, f.Close())
}

// AddCommondir makes a commondir, unless there is one. git dies of an empty one, so it appears whole.
func (h *Hold) AddCommondir() error {
	draft := fmt.Sprintf("%s/commondir-%d", HoldFolder, time.Now().UnixNano())
	if err := h.create(draft, SameFolder); err != nil {
		return err
	}
	return errors.Join(unless(fs.ErrExist, h.root.Link(draft, "commondir")), h.root.Remove(draft))
}

// AddHooks makes a folder of hooks, unless there is one.
func (h *Hold) AddHooks() error {
	if _, err := h.root.Lstat("hooks"); err == nil {
		return nil
	}
	err := errors.Join(unless(fs.ErrExist, h.create(madeHooks, "")), unless(fs.ErrExist, h.root.Mkdir("hooks", 0o777)))
	h.giveToOwner("hooks")
	return err
}

func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// Release ends the hold. If no other run has one, it undoes what every run did.
func (h *Hold) Release() error {
	defer h.root.Close()
	defer h.folder.Close()
	// Of two runs that end together, each would otherwise leave the work to the other.
	_ = syscall.Flock(int(h.folder.Fd()), syscall.LOCK_UN)
	if h.flock(syscall.LOCK_EX) != nil {
		return nil
	}
	for _, name := range ConfigNames {
		if err := h.moveBack(name); err != nil {
			return err
		}
	}
	var errs []error
	if text, _ := readRegular(filepath.Join(h.root.Name(), "commondir")); string(text) == SameFolder {
		errs = append(errs, h.root.Remove("commondir"))
	}
	if _, err := h.root.Lstat(madeHooks); err == nil {
		_ = h.root.Remove("hooks") // It stays if it has got a hook.
	}
	// What the sweep has set aside in the folder keeps it there.
	names, _ := h.folder.Readdirnames(-1)
	for _, name := range names {
		if isDraft, _ := filepath.Match("commondir-*", name); isDraft || name == filepath.Base(madeHooks) {
			errs = append(errs, h.root.Remove(HoldFolder+"/"+name))
		}
	}
	return errors.Join(append(errs, unless(syscall.ENOTEMPTY, h.root.Remove(HoldFolder)))...)
}

// moveBack undoes [Hold.Move], from whichever step a kill has left it at.
func (h *Hold) moveBack(name string) error {
	moved := HoldFolder + "/" + name
	lock := moved + ".lock"
	if h.isLink(name + ".lock") {
		_ = h.root.Remove(name + ".lock") // git says so if it stays.
	}
	if target, _ := h.root.Readlink(lock); target == name {
		_ = h.root.Remove(lock) // The next step says so if it stays.
	}
	if _, err := h.root.Lstat(name); err != nil {
		return unless(fs.ErrNotExist, h.root.Rename(moved, name))
	}
	if !h.isLink(name) {
		// It was never moved, or an editor has saved a new one over the link.
		return unless(fs.ErrNotExist, h.root.Remove(moved))
	}
	if err := retry(func() error { return h.root.Symlink(name, lock) }); err != nil {
		return h.explainLock(err, lock)
	}
	defer h.root.Remove(lock) //nolint:errcheck // If it stays, so does its folder.
	// An empty file is the placeholder of a config that was missing.
	if info, err := h.root.Lstat(moved); err != nil || info.Size() == 0 {
		return errors.Join(h.root.Remove(name), unless(fs.ErrNotExist, h.root.Remove(moved)))
	}
	return h.root.Rename(moved, name)
}
