package sweep

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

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

// MakeStateFolder returns the real path of a folder in the first state folder that can hold it.
func MakeStateFolder(name string) (path string, err error) {
	for _, state := range StateFolders() {
		var r safepath.Resolution
		failure := makeIn(state, name)
		if failure == nil {
			r, failure = ownFolder(state, name)
		}
		if failure == nil {
			return r.Real, nil
		}
		err = cmp.Or(err, failure)
	}
	return "", err
}

// makeIn makes a folder in a state folder.
func makeIn(state, name string) error {
	// Under sudo, HOME may be another user's, who could not remove what root made there.
	above := state
	for !file.IsFolder(above) {
		above = filepath.Dir(above)
	}
	info, err := os.Stat(above)
	if err != nil {
		return err
	}
	if isShared := info.Mode()&fs.ModeSticky != 0; !isShared && !file.IsOwn(info) {
		return fmt.Errorf("%s is another user's", above)
	}
	return safepath.MkdirAll(filepath.Join(state, name), 0o700)
}

// ownFolder resolves a folder in a state folder, unless another user could change either.
func ownFolder(state, name string) (safepath.Resolution, error) {
	r, err := safepath.Resolve(filepath.Join(state, name))
	if err != nil {
		return r, err
	}
	for _, folder := range []string{filepath.Dir(r.Real), r.Real} {
		info, err := os.Lstat(folder)
		if err != nil {
			return r, err
		}
		if anyoneWrites := info.Mode()&0o002 != 0; anyoneWrites || !file.IsOwn(info) {
			return r, fmt.Errorf("%s is not this user's alone", folder)
		}
	}
	return r, nil
}

// lockJournals waits until no other run is making a journal in a state folder, or finishing a dead one.
func lockJournals(state string) (journals *os.File, path string, err error) {
	r, err := ownFolder(state, "runs")
	if err != nil {
		return nil, "", err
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

// lockRun fails while the run that a folder belongs to is alive.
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

// openIn makes and locks the journal's folder in one of the state folders.
func (j *Journal) openIn(state string) error {
	if err := makeIn(state, "runs"); err != nil {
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
