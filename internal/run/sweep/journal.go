package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A Journal is a run's folder in the user's state folder. It is made once there is something to
// undo or to sweep, and is locked for as long as the run lives.
type Journal struct {
	Say safetext.Printer
	// Reaches reports whether the command may fetch from a URL.
	Reaches func(url string) bool

	record  record
	folder  *os.File
	path    string
	private int // counts the private folders
	holds   []*git.Hold
	kept    []*os.File // the mounted paths, so that no other file can get their inodes
	roots   []*os.File // tell a root that was moved from one that was removed
}

// open gives the journal a folder, unless it has one.
func (j *Journal) open() (err error) {
	for _, state := range StateFolders() {
		if j.folder != nil {
			break
		}
		err = cmp.Or(err, j.openIn(state))
	}
	if j.folder == nil {
		return hint.Add(fmt.Errorf("cannot keep the run's journal: %w", err), "set XDG_STATE_HOME to a folder of your own")
	}
	return nil
}

func (j *Journal) save() error {
	if err := j.open(); err != nil {
		return err
	}
	return j.record.write(j.path)
}

// NewFolder returns an empty folder that goes with the journal.
func (j *Journal) NewFolder() (string, error) {
	if err := j.open(); err != nil {
		return "", err
	}
	j.private++
	path := filepath.Join(j.path, strconv.Itoa(j.private))
	return path, os.Mkdir(path, 0o755)
}

// Hold takes a hold on a git folder until the run has finished.
func (j *Journal) Hold(dir string) (*git.Hold, error) {
	j.record.Held = append(j.record.Held, dir)
	if err := j.save(); err != nil {
		return nil, err
	}
	hold, err := git.NewHold(dir)
	if err == nil {
		j.holds = append(j.holds, hold)
	}
	return hold, err
}

// Begin saves what the sweep will need. It must be called before the command starts.
func (j *Journal) Begin(survey *Survey, scope Scope) error {
	if len(scope.Roots) == 0 {
		return nil
	}
	for _, path := range scope.Originals {
		if info, err := os.Lstat(path); err == nil {
			survey.finder.eachFile(&folder{}, entry{path, info.Mode().Type()}, scope.Top, func(d digest) { survey.stamps[d] = path })
		}
	}
	r := &j.record
	r.Stamps = survey.usersStamps()
	r.Scope = scope
	r.Rules = survey.rules
	r.Inodes = map[string]uint64{}
	for _, path := range scope.Mounted {
		// A link or a pipe cannot be opened so, and has only its stamp.
		kept, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err == nil {
			j.kept = append(j.kept, kept)
		}
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			r.Inodes[path] = info.Sys().(*syscall.Stat_t).Ino
		}
	}
	for _, path := range scope.Roots {
		if root, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0); err == nil {
			j.roots = append(j.roots, root)
		}
	}
	for _, c := range scope.Copies {
		if private, _ := (&folder{}).open(c.Private); private != nil {
			for _, e := range private.entries {
				r.Stamps[stampOfHook(private, e.name)] = true
			}
			private.close()
		}
	}
	return j.save()
}

// Finish sweeps, and puts the git folders back. Every process of the command must be dead.
// After an error the journal stays, for the next run to try again.
func (j *Journal) Finish() error {
	if j.folder == nil {
		return nil
	}
	defer j.folder.Close()
	// A killed run may share a hold with this one, and its sweep needs that folder as it left it.
	// If it cannot be finished, the next start says so.
	_ = Recover(j.Say)
	return errors.Join(j.finish(), j.checkRoots())
}

// checkRoots fails for a writable folder that was moved from outside, where no sweep finds it.
func (j *Journal) checkRoots() (err error) {
	for _, root := range j.roots {
		info, statErr := root.Stat()
		root.Close()
		if statErr != nil || info.Sys().(*syscall.Stat_t).Nlink == 0 {
			continue // It was removed.
		}
		if current, _ := os.Lstat(root.Name()); !os.SameFile(info, current) { // A missing one is not the same.
			err = hint.Add(fmt.Errorf("%s was moved during the run, so it was not swept", words(root.Name())),
				"before you use git or an editor there, look for hooks, settings and repositories that the command made")
		}
	}
	return err
}

func (j *Journal) finish() error {
	err := j.sweep()
	for _, kept := range j.kept {
		kept.Close()
	}
	if err == nil {
		for _, hold := range j.holds {
			// git works with a hold in place, so this is no reason to stop later runs.
			if err := hold.Release(); err != nil {
				j.Say("warning: cannot tidy the folder %s, which the next run there tries again: %w", words(hold.Path()), err)
			}
		}
		err = os.Remove(filepath.Join(j.path, recordName))
	}
	if err = cmp.Or(unlessGone(err), j.removeIfDone()); err != nil {
		return hint.Addf(fmt.Errorf("cannot finish the sweep for hooks and settings that the command made: %w", err),
			"run no git or editor there until that is mended; each fetchgate run tries again, unless you remove %s", words(j.path))
	}
	return nil
}

// removeIfDone keeps the folder for as long as it has a record.
func (j *Journal) removeIfDone() error {
	if _, err := os.Lstat(filepath.Join(j.path, recordName)); err == nil {
		return nil
	}
	return removeAll(j.path)
}
