package deploy

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A machine is a mount namespace in which changes to /etc, /usr and /var last only
// as long as the test. Its /run is empty, so nothing in it reaches a real systemd.
type machine struct{ pid string }

func newMachine(t *testing.T) machine {
	t.Helper()
	const script = `
		mount -t tmpfs tmpfs "$0"
		for dir in etc usr var; do
			mkdir "$0/$dir" "$0/$dir.work"
			mount -t overlay -o "lowerdir=/$dir,upperdir=$0/$dir,workdir=$0/$dir.work" overlay "/$dir"
		done
		mount -t tmpfs -o mode=755 tmpfs /run
		echo $$
		exec sleep infinity`
	holder := rig.Start(t, rig.Cmd{
		Path: rig.Need(t, "unshare"),
		Args: []string{"--mount", "sh", "-ec", script, t.TempDir()},
	})
	rig.Eventually(t, "the mounts", func() bool {
		if holder.Exited() {
			rig.Unavailable(t, "cannot mount overlays: "+holder.Stderr())
		}
		return strings.HasSuffix(holder.Stdout(), "\n")
	})
	return machine{pid: strings.TrimSpace(holder.Stdout())}
}

// path returns the name by which the test reaches one of the machine's files.
func (m machine) path(name string) string { return "/proc/" + m.pid + "/root" + name }

// cmd returns a command that runs in the machine, as root.
func (m machine) cmd(argv ...string) rig.Cmd {
	return rig.Cmd{
		Path: "nsenter",
		Args: append([]string{"--mount", "--target", m.pid, "--"}, argv...),
		Env:  []string{"PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
	}
}

// must runs a command that must succeed, and returns its output.
func (m machine) must(t *testing.T, argv ...string) string {
	t.Helper()
	result := rig.Run(t, m.cmd(argv...))
	if result.Code != 0 {
		t.Fatalf("%q exited with %d\n%s%s", argv, result.Code, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// fakeSystemd makes systemd seem to run. It returns a function that lists the
// calls of systemctl since it last did.
func (m machine) fakeSystemd(t *testing.T) func() string {
	t.Helper()
	m.must(t, "mkdir", "-p", "/run/systemd/system")
	rig.Put(t, m.path("/run/calls"), "")
	rig.Put(t, m.path("/run/bin/systemctl"), "#!/bin/sh\necho \"$*\" >>/run/calls\n")
	return func() string {
		calls := rig.ReadFile(t, m.path("/run/calls"))
		rig.Put(t, m.path("/run/calls"), "")
		return calls
	}
}
