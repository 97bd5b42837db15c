// Package git knows a repository's files well enough to share them with a command that is not trusted.
//
// checkout.go finds the repository, and index.go what it tracks. config.go reads settings,
// logins.go takes the logins out of them, and harmless.go lists those that can run nothing.
// user.go has the user's identity. hold.go prepares a git folder for a run's mounts.
// Settings and the index are read by the real git, which program.go starts.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// programFolders are searched in place of PATH, which may name a folder that a command wrote.
var programFolders = []string{
	"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin", "/home/linuxbrew/.linuxbrew/bin",
}

// ErrNoProgram says that there is no git that can be trusted.
var ErrNoProgram = hint.New("git is not installed in the system's folders", "install it, as /usr/bin/git")

// patience ends a git that waits on a named pipe which a command has left for it.
const patience = 30 * time.Second

var program = sync.OnceValue(func() string {
	for _, folder := range programFolders {
		if path, err := exec.LookPath(filepath.Join(folder, "git")); err == nil {
			return path
		}
	}
	// Nix's store is read-only, and so are the links in it.
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := filepath.EvalSymlinks(filepath.Join(folder, "git"))
		if err == nil && strings.HasPrefix(path, "/nix/store/") && filepath.Base(path) == "git" {
			return path
		}
	}
	return ""
})

// A call is one start of git, in which it runs no other program and uses no network.
type call struct {
	dir   string   // the git folder, or "" for none
	env   []string // leads git to the settings of the user; without it, it reads not even the system's
	input []byte
}

func (c call) run(args ...string) ([]byte, error) {
	if program() == "" {
		return nil, ErrNoProgram
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program(), args...)
	cmd.Dir = "/"
	cmd.Env = []string{
		"GIT_DIR=" + os.DevNull, "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
	}
	if c.dir != "" {
		cmd.Env = append(cmd.Env, "GIT_DIR="+c.dir)
	}
	if c.env == nil {
		cmd.Env = append(cmd.Env, "GIT_CONFIG_NOSYSTEM=1")
	}
	cmd.Env = append(cmd.Env, c.env...)
	// A session of its own keeps Ctrl-C from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdin = bytes.NewReader(c.input)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git: %s (%w)", strings.TrimSpace(complaint.String()), err)
	}
	return output, nil
}

// records splits the output of a command that was given -z.
func records(output []byte) []string {
	all := strings.Split(string(output), "\x00")
	return all[:len(all)-1]
}
