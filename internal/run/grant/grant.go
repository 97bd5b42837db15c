// Package grant is "fetchgate allow": it carries a grant from the user's terminal to a run.
//
// A run's wrapper listens on a Unix socket with an abstract name (listen.go). Such a name belongs
// to a network namespace, so an isolated command can neither reach it nor pose as a run, whatever
// files it sees. It also ends with its process, and needs no folder. Since it has no owner or mode,
// each side checks the other (peer_linux.go).
//
// [Allow] finds the runs (find.go), has the user choose one, and sends it the grant (allow.go).
// The run speaks first, with a greeting. It is then sent a [policy.Grant], and replies.
package grant

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	// patience is how long each side waits for a message that needs no work.
	patience = 10 * time.Second
	// maxMessageBytes has room for a folder's longest path, with every byte escaped.
	maxMessageBytes = 64 << 10
)

// A greeting says which run has been reached.
type greeting struct {
	Command string
	Folder  string
	Started time.Time
	Refusal *failure // It is set, and nothing else is, if the run will not speak with this peer.
}

// A reply says what became of a grant.
type reply struct {
	Added   bool
	Failure *failure
}

// A failure is an error on its way to another process.
type failure struct{ Cause, Hint string }

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Cause: err.Error(), Hint: hint.Of(err)}
}

func (f *failure) err() error { return hint.New(f.Cause, f.Hint) }

func send[T greeting | policy.Grant | reply](w io.Writer, message T) error {
	return json.NewEncoder(w).Encode(message)
}

// receive may read ahead, which loses nothing because the two sides take turns.
func receive[T greeting | policy.Grant | reply](r io.Reader) (message T, err error) {
	err = json.NewDecoder(io.LimitReader(r, maxMessageBytes)).Decode(&message)
	return message, err
}

// namePrefix starts the socket's name of each run that has this user and this home. Like the
// state folder, runs under another HOME are apart.
func namePrefix() string {
	home := filepath.Clean(os.Getenv("HOME"))
	if resolved, err := filepath.EvalSymlinks(home); err == nil && filepath.IsAbs(home) {
		home = resolved
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s", os.Geteuid(), home))
	return fmt.Sprintf("@fetchgate/%x/", digest[:12])
}
