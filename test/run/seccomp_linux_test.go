package run

import (
	"maps"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// test/confine has the calls of a confined command, whose own Unix sockets work.
func TestSystemCalls(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).unconfined()
	want := map[string]string{
		"inet": "ok", "route": "ok", "pair-stream": "ok", "pair-seqpacket": "ok", "tiocgwinsz": "EBADF",
		"unix": "EPERM", "unixgram": "EPERM", "pair-dgram": "EPERM", "pair-raw": "EPERM",
		"vsock": "EAFNOSUPPORT", "packet": "EAFNOSUPPORT", "pair-inet": "EAFNOSUPPORT", "uevent": "EPROTONOSUPPORT",
		"uring-setup": "ENOSYS", "uring-enter": "ENOSYS", "uring-register": "ENOSYS", "x32": "ENOSYS",
		"tiocsti": "EPERM", "tioclinux": "EPERM",
	}
	check := func(flag string) {
		got := settings(s.run(flag, "--", "sh", "-c", s.probe+" calls; true").Stdout) // from a grandchild
		for name := range want {
			assert.Equal(t, name+" with "+flag, got[name], want[name])
		}
	}
	check("--allow-unix-sockets=false")
	maps.Copy(want, map[string]string{"unix": "ok", "unixgram": "ok", "pair-dgram": "ok", "pair-raw": "ok"})
	check("--allow-unix-sockets")
}

func TestForeignArchitectureIsKilled(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	foreign := s.path("foreign")
	assert.Must(t, build(foreign, "./testdata/foreign", "GOARCH="+map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH]))
	assert.Must(t, os.Chmod(foreign, 0o755))
	if s.script(`"$1"`, foreign).Stderr != "hello\n" {
		t.Skip("this kernel runs no 32-bit programs")
	}
	for _, flag := range []string{"--allow-unix-sockets=false", "--allow-unix-sockets"} {
		assert.Equal(t, flag, s.run(flag, "--", foreign), rig.Result{Code: 128 + int(syscall.SIGSYS)})
	}
}
