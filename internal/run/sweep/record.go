package sweep

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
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

func readRecord(run string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(run, recordName))
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	}
	return r, err
}

// write saves a record in a run's folder, whole or not at all.
func (r *record) write(run string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(r); err != nil {
		return err
	}
	path := filepath.Join(run, recordName)
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = draft.Write(data.Bytes())
	if len(r.Roots) > 0 {
		err = cmp.Or(err, draft.Sync()) // The command's files may outlast a power cut.
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
