package grant

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// probe returns the command that takes one of probe.py's actions outside a run.
func (r *run) probe(args ...string) rig.Cmd {
	return rig.Cmd{Path: "python3", Args: append([]string{"probe.py"}, args...), Dir: r.dir}
}

// lookalike returns a name that fetchgate allow takes for that of a run.
func (m *machine) lookalike(letter string) string {
	return path.Dir(m.sockets()[0]) + "/" + strings.Repeat(letter, 26)
}

// inBackground ends a job once its probe listens.
const inBackground = " 2>/tmp/ready & until [ -s /tmp/ready ]; do sleep 0.01; done; rm /tmp/ready"

func TestCommandCannotGrant(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	const published = "8080"
	hostPort := m.Origin.Port
	plain := m.start("--allow", "a.test")
	open := m.start("--allow", "a.test", "--allow-unix-sockets", "--write", ".", "--publish", published,
		"--read", filepath.Dir(filepath.Dir(m.home)), "--host-port", fmt.Sprint(hostPort))
	names := m.sockets()
	assert.Equal(t, "sockets", len(names), 2)
	// No flag can show a socket that has no file.
	assert.Equal(t, "sockets with a path", regexp.MustCompile(`(?m) /\S+$`).FindString(rig.ReadFile(t, "/proc/self/net/unix")), "")

	for _, r := range []*run{plain, open} {
		for _, prefix := range []string{"", "env -i "} {
			assert.Contains(t, "fetchgate allow", r.do(prefix+rig.Binary(t, "fetchgate")+" allow b.test; echo status $?"),
				"inside a run", "ask your user", "status 1")
		}
		for _, name := range names {
			assert.Equal(t, "by name", r.do("python3 probe.py by_name "+name), "ECONNREFUSED\n")
		}
		assert.Equal(t, "by a descriptor", r.do("python3 probe.py by_descriptor "+names[0]), "done\n")
		assert.Contains(t, "by the proxy's port", r.do("python3 probe.py by_proxy"), "400 Blocked by fetchgate")
		assert.Lacks(t, "/proc", r.do("cat /proc/[0-9]*/net/unix; ls -l /proc/[0-9]*/fd/ /proc/[0-9]*/ns/net"),
			"@fetchgate", "socket:", ownNetwork(t))
	}
	assert.Equal(t, "from a nested namespace", plain.do("unshare --user python3 probe.py by_name "+names[0]), "ECONNREFUSED\n")
	assert.Lacks(t, "by a host port", open.do(fmt.Sprint("python3 probe.py by_port ", hostPort)), "Command", "ECONNREFUSED")
	assert.Equal(t, "by a published port", open.do("python3 probe.py by_port "+published), "ECONNREFUSED\n")
	open.do("python3 probe.py by_answer " + published + inBackground)
	assert.Contains(t, "a visitor's answer", rig.Run(t, m.asUser(open.probe("by_port", published))).Stdout, "Pattern")

	// A socket keeps the network in which it was made.
	inherit := func(fd string) rig.Result {
		c := m.runCmd(plain.dir, "--allow", "a.test", "--allow-unix-sockets", "--", "python3", "probe.py", "by_descriptor", names[0])
		return rig.Run(t, m.asUser(c.Under("python3", "probe.py", "with_socket", fd)))
	}
	assert.Equal(t, "by an inherited socket", inherit("9").Stdout, "done\n")
	wantFailure(t, inherit("0"), 125, "a socket that could be aimed elsewhere")
	assert.Equal(t, "grants", plain.granted()+open.granted(), "")

	open.do("python3 probe.py pose " + m.lookalike("A") + inBackground)
	list := m.allow("", "b.test").Stderr
	assert.Contains(t, "list", list, "[1-2,")
	assert.Lacks(t, "list", list, "impostor")

	// The same probe does work for the user.
	assert.Contains(t, "from outside", rig.Run(t, m.asUser(plain.probe("by_name", names[0]))).Stdout, `"Added":true`)
}

func ownNetwork(t *testing.T) string {
	name, err := os.Readlink("/proc/self/ns/net")
	assert.Must(t, err)
	return name
}

// These callers share the run's network, so they reach its socket.
func TestRunChecksItsCaller(t *testing.T) {
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	r := m.start("--allow", "a.test")
	sandboxed := m.fetchgate("allow", "b.test").Under("unshare", "--map-current-user")
	wantFailure(t, rig.Run(t, m.asUser(sandboxed)), 1, "not in the run's user namespace")
	got := rig.Run(t, m.asUser(r.probe("by_name", m.sockets()[0]).Under("unshare", "--map-current-user")))
	assert.Contains(t, "greeting", got.Stdout, "takes no grant from this process")
	assert.Lacks(t, "greeting", got.Stdout, r.dir)
	assert.Equal(t, "grants", r.granted(), "")
}

// The run is stopped while a sandboxed caller connects and exits, and until its number has gone
// to a process that could grant. All of that happens in a new process namespace.
func TestReusedProcessIDDoesNotPass(t *testing.T) {
	rig.Slow(t)
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	m.uid = 0
	m.home = m.folder("root")
	dir := m.folder("work")
	m.put(dir+"/probe.py", rig.ReadFile(t, "testdata/probe.py"))
	script := `"$@" >started & run=$!
until [ -s started ]; do sleep 0.01; done
kill -STOP $run
until ! grep -h ^State /proc/$run/task/*/status | grep -qv stopped; do sleep 0.01; done
unshare -r python3 probe.py by_heir $(grep -o '@fetchgate.*' /proc/net/unix) >answer & caller=$!
wait $caller
until [ -e /proc/$caller ]; do echo $((caller-1)) >/proc/sys/kernel/ns_last_pid || exit 77; sleep 600 & done
kill -CONT $run
until [ -s answer ]; do sleep 0.01; done
cat answer`
	c := m.runCmd(dir, "--allow", "a.test", "--", "sh", "-c", "echo yes; exec sleep 600").Under("sh", "-c", script, "sh")
	got := rig.Run(t, m.asUser(c.Under("unshare", "--pid", "--kill-child", "--mount-proc")))
	if got.Code == 77 {
		rig.Unavailable(t, "cannot choose a process id: "+got.Stderr)
	}
	assert.Contains(t, "greeting", got.Stdout, "takes no grant from this process")
}

func TestOtherUserCannotGrantListOrPose(t *testing.T) {
	rig.Slow(t)
	m := newMachine(t, nil)
	if m == nil {
		return
	}
	if m.uid == 0 {
		t.Skip("only root can be two users")
	}
	r := m.start("--allow", "a.test")
	for _, uid := range []int{0, m.uid + 1} {
		other := *m
		other.uid = uid
		wantFailure(t, other.allow("", "b.test"), 1, "no run is under way")
		greeting := rig.Run(t, other.asUser(r.probe("by_name", m.sockets()[0]))).Stdout
		assert.Contains(t, "greeting", greeting, "another user's")
		assert.Lacks(t, "greeting", greeting, r.dir)
	}

	other := *m
	other.uid++
	rig.Start(t, other.asUser(r.probe("pose", m.lookalike("A")))).AwaitStderr(t, "listening", 1)
	m.grant("c.test")
	assert.Equal(t, "grants", r.granted(), "fetchgate allow c.test")

	// A socket whose queue is full could be a run's that another user floods.
	rig.Start(t, other.asUser(r.probe("be_busy", m.lookalike("B")))).AwaitStderr(t, "listening", 1)
	wantFailure(t, m.allow("", "b.test"), 1, "a run may be missing", "[1-1,")
	assert.Contains(t, "result", m.allow("1\n", "b.test").Stdout, "Allowed")
}
