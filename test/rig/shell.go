package rig

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// OtherUser is not 65534, which is what an unmapped user looks like.
const OtherUser = 54321

// A Shell runs scripts as one user, each in a new folder. In a script, "$FETCHGATE" $RUN
// starts fetchgate run.
type Shell struct {
	UID int
	Env []string
	// OwnMounts gives the script a mount namespace, in which it is root.
	OwnMounts bool
}

// Users returns this user and, if that is root, another one too.
func Users() []int {
	if os.Geteuid() == 0 {
		return []int{0, OtherUser}
	}
	return []int{os.Geteuid()}
}

// Run runs a script to its end.
func (s Shell) Run(t testing.TB, script string) Result {
	t.Helper()
	run := Options{}.RunCmd(t)
	// A socket's path must be short, and that of t.TempDir is not.
	dir, err := os.MkdirTemp("", "shell-")
	assert.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	assert.Must(t, os.Chown(dir, s.UID, -1))

	// The script gets a session of its own, so that a broken guard can signal only it.
	args := []string{"--wait"}
	if s.UID != os.Geteuid() {
		id := fmt.Sprint(s.UID)
		args = append(args, Need(t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups")
	}
	if s.OwnMounts {
		args = append(args, Need(t, "unshare"), "--map-root-user", "--mount")
	}
	env := append(run.Env, "PATH=/usr/bin:/bin:/usr/local/bin", "FETCHGATE="+run.Path, "RUN="+strings.Join(run.Args, " "))
	return Run(t, Cmd{
		Path: Need(t, "setsid"),
		Args: append(args, "/bin/sh", "-c", script),
		Dir:  dir,
		Env:  append(env, s.Env...),
	})
}
