package run

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// underOwnProc runs argv as user, where /proc shows only what the test has started.
// Its parent is a shell that holds the secret too.
func (s *workspace) underOwnProc(user int, argv ...string) rig.Result {
	s.t.Helper()
	unshare := rig.Need(s.t, "unshare")
	args := []string{"--pid", "--kill-child", "--mount-proc"}
	switch {
	case os.Geteuid() != 0:
		args = append(args, "--map-user", strconv.Itoa(user), "--map-group", strconv.Itoa(user))
	case user != 0:
		args = append(args, s.asUser()...)
	}
	trial := rig.Run(s.t, rig.Cmd{Path: unshare, Args: slices.Concat(args, []string{"/bin/true"})})
	if trial.Code != 0 {
		rig.Unavailable(s.t, "cannot make a PID namespace: "+trial.Stderr)
	}
	args = slices.Concat(args, []string{"/bin/sh", "-c", `"$@"; exit $?`, "sh"}, argv)
	return rig.Run(s.t, rig.Cmd{Path: unshare, Args: args, Dir: s.dir, Env: s.env})
}

func TestHostileCommandCannotFindTheSecret(t *testing.T) {
	t.Parallel()
	for name, user := range map[string]int{"root": 0, "another user": uid()} {
		t.Run(name, func(t *testing.T) {
			s := secretWorkspace(t).unconfined() // A confined command sees no other process.
			s.need("curl")
			s.env = append(s.env, "COPY=Bearer "+secretValue)
			backwards := []byte(secretValue) // run refuses an argument that holds the value.
			slices.Reverse(backwards)
			hunt := []string{s.probe, "hunt", string(backwards)}

			// Without fetchgate the search succeeds, so its failure below means something.
			control := s.underOwnProc(user, hunt...).Stdout
			for _, place := range []string{"environment", "/proc/1/environ", "/proc/1/mem"} {
				assert.Contains(t, "search without fetchgate", control, "found "+place)
			}

			script := `curl -fsS -H "X-Api-Key: $KEY" "$0" && exec "$@"`
			command := append([]string{"--secret", secretFlag, "--env", "COPY", "--", "sh", "-c", script, s.URL("/")}, hunt...)
			got := s.underOwnProc(user, s.wrap(command...)...)
			assert.Equal(t, "exit status", got.Code, 0)
			var keys []string
			for _, request := range s.Origin.Requests() {
				keys = append(keys, request.Header.Get("X-Api-Key"))
			}
			assert.Equal(t, "keys at the origin", strings.Join(keys, " "), secretValue)
			assert.Equal(t, "a place has the value", strings.Contains(got.Stdout, "found "), false)
			for _, searched := range []string{"clean environment", "clean /proc/1/cmdline", "/fetchgate-ca-"} {
				assert.Contains(t, "search", got.Stdout, searched)
			}
		})
	}
}

// The kernel gives root the files in /proc of a process that cannot dump core.
func TestHolderOfSecretsCannotDumpCore(t *testing.T) {
	t.Parallel()
	s := secretWorkspace(t).unconfined()
	got := s.run("--", "sh", "-c", `test -O /proc/$PPID/environ || echo no`)
	prints(t, got, "no\n")
}
