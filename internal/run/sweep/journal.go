package sweep

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/run/git"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// recordName is in each run's folder. A change to [record] that older ones do not fit needs a new name.
const recordName = "journal"

// A Scope says what a sweep is to look at. Its paths are real.
type Scope struct {
	Roots []string // the writable folders
	Shown []string // the folders that the command sees, with the roots
	// Mounted paths lie in the roots, and the command cannot change what the machine has there.
	Mounted []string
	Opened  []string // the settings that the user lets the command change
	Awaited []string // missing paths that git would obey
	Links   []string // those that lead to a hidden or protected file
	// Untracked are the hidden files that no index had.
	Untracked []string
	// HookFolders are each core.hooksPath that is relative to a work tree.
	HookFolders []string
	// HasUserHooks says that the user's own settings give hooks to every repository.
	HasUserHooks bool
	// Originals are the settings of the checkout at Top, which a new work tree may have copies of.
	Top       string
	Originals []string
	Copies    []Copy
	Protected []Protected
}

// A record is all that another run needs to finish for this one.
type record struct {
	Scope
	Rules  Rules
	Held   []string          // the git folders to be put back
	Inodes map[string]uint64 // of the mounted paths
	Stamps map[digest]bool   // of all that was the user's at the start
}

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
}

// StateFolders returns where fetchgate keeps what one run leaves for the next, the best first.
// No command may see any of them.
func StateFolders() (folders []string) {
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		folders = append(folders, filepath.Join(base, "fetchgate"))
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) && file.IsFolder(home) {
		folders = append(folders, filepath.Join(home, ".local/state/fetchgate"))
	}
	return append(folders, "/tmp/fetchgate-"+strconv.Itoa(os.Geteuid()))
}

// lockJournals waits until no other run is making a journal in a state folder, or finishing a dead one.
func lockJournals(state string) (journals *os.File, path string, err error) {
	r, err := safepath.Resolve(filepath.Join(state, "runs"))
	if err != nil {
		return nil, "", err
	}
	for _, folder := range []string{filepath.Dir(r.Real), r.Real} {
		info, err := os.Lstat(folder)
		if err != nil {
			return nil, "", err
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode()&0o002 != 0 {
			return nil, "", fmt.Errorf("%s is not this user's alone", folder)
		}
	}
	if journals, err = safepath.OpenFile(r.Given, os.O_RDONLY|syscall.O_DIRECTORY, 0); err != nil {
		return nil, "", err
	}
	if err := syscall.Flock(int(journals.Fd()), syscall.LOCK_EX); err != nil {
		journals.Close()
		return nil, "", err
	}
	return journals, r.Real, nil
}

func lockRun(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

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

func (j *Journal) openIn(state string) error {
	// Under sudo, HOME may be another user's, who could not remove what root made there.
	above := state
	for !file.IsFolder(above) {
		above = filepath.Dir(above)
	}
	if info, err := os.Stat(above); err != nil || info.Mode()&fs.ModeSticky == 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is another user's", above)
	}
	if err := safepath.MkdirAll(filepath.Join(state, "runs"), 0o700); err != nil {
		return err
	}
	journals, path, err := lockJournals(state)
	if err != nil {
		return err
	}
	defer journals.Close()
	if j.path, err = os.MkdirTemp(path, ""); err != nil {
		return err
	}
	j.folder, err = lockRun(j.path)
	return err
}

func (j *Journal) save() error {
	if err := j.open(); err != nil {
		return err
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(j.record); err != nil {
		return err
	}
	path := filepath.Join(j.path, recordName)
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = draft.Write(data.Bytes())
	if len(j.record.Roots) > 0 {
		err = cmp.Or(err, draft.Sync()) // The command's files may outlast a power cut.
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func readRecord(run string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(run, recordName))
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	}
	return r, err
}

// readRecords returns those of all the user's runs that have not finished.
func readRecords() (records []record) {
	_ = eachRun(func(path string) error { // [Recover] reports what cannot be read.
		r, err := readRecord(path)
		if err == nil {
			records = append(records, r)
		}
		return err
	})
	return records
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

// Begin must be called before the command starts.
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
	return j.finish()
}

func (j *Journal) finish() error {
	err := j.sweep(&j.record)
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

func (j *Journal) removeIfDone() error {
	if _, err := os.Lstat(filepath.Join(j.path, recordName)); err == nil {
		return nil
	}
	return removeAll(j.path)
}

// Recover finishes for each of the user's runs that was killed.
func Recover(say safetext.Printer) error {
	return eachRun(func(path string) error { return recoverRun(path, say) })
}

// eachRun visits the folder of each of the user's runs. It goes on after an error, and returns the first.
func eachRun(visit func(path string) error) (err error) {
	for _, state := range StateFolders() {
		journals, path, missing := lockJournals(state)
		if missing != nil {
			continue // No run could have kept a journal there.
		}
		names, listErr := journals.Readdirnames(-1)
		err = cmp.Or(err, listErr)
		for _, name := range names {
			err = cmp.Or(err, visit(filepath.Join(path, name)))
		}
		journals.Close()
	}
	return err
}

func recoverRun(path string, say safetext.Printer) error {
	folder, err := lockRun(path)
	if err != nil {
		return nil // Its run is alive, or has just ended.
	}
	defer folder.Close()
	j := &Journal{path: path, Reaches: func(string) bool { return false }}
	j.Say = func(format string, args ...any) { say("after a run that was killed: "+format, args...) }
	if j.record, err = readRecord(path); unlessGone(err) != nil {
		return hint.Addf(fmt.Errorf("cannot read the journal of a run that was killed: %w", err),
			"look for hooks and settings that its command made, and remove %s", words(path))
	}
	for _, dir := range j.record.Held {
		if !file.IsFolder(filepath.Join(dir, git.HoldFolder)) {
			continue
		}
		if hold, err := git.NewHold(dir); err == nil {
			j.holds = append(j.holds, hold)
		}
	}
	return j.finish()
}
