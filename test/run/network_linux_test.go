package run

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// canary listens outside. Its function reports whether anything came since the last call.
func (s *workspace) canary(network, addr string) (bound string, reached func() bool) {
	t := s.t
	var next func() string
	if network == "tcp" || network == "unix" {
		ln, err := net.Listen(network, addr)
		assert.Must(t, err)
		t.Cleanup(func() { ln.Close() })
		bound, next = ln.Addr().String(), func() string {
			conn, err := ln.Accept()
			assert.Must(t, err)
			defer conn.Close()
			text, _ := io.ReadAll(conn) // a broken connection counts too
			return string(text)
		}
	} else {
		conn, err := net.ListenPacket(network, addr)
		assert.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		assert.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		bound, next = conn.LocalAddr().String(), func() string {
			text := make([]byte, 64)
			n, _, err := conn.ReadFrom(text)
			assert.Must(t, err)
			return string(text[:n])
		}
	}
	if strings.HasPrefix(addr, "/") {
		assert.Must(t, os.Chmod(addr, 0o777))
	}
	return bound, func() (reached bool) {
		conn, err := net.Dial(network, bound) // the marker queues behind whatever came
		assert.Must(t, err)
		_, err = io.WriteString(conn, "marker")
		assert.Must(t, err)
		conn.Close()
		for next() != "marker" {
			reached = true
		}
		return reached
	}
}

func TestCanariesGetNothing(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ listen, send, addr string }{
		"tcp":        {"tcp", "tcp", "127.0.0.1:0"},
		"udp":        {"udp", "udp", "127.0.0.1:0"},
		"stream":     {"unix", "unix", "FILE"},
		"datagram":   {"unixgram", "unixgram", "FILE"},
		"socketpair": {"unixgram", "pair", "FILE"},
		"abstract":   {"unix", "unix", "@FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t)
			addr, reached := s.canary(tt.listen, strings.Replace(tt.addr, "FILE", s.path("canary"), 1))
			for flag, want := range map[string]bool{"--no-isolate": true, "--allow-unix-sockets": tt.addr == "FILE", "--confine=false": false, "--confine": false} {
				assert.Equal(t, "exit status", s.run(flag, "--", "env", "-i", s.probe, "send", tt.send, addr).Code, 0)
				assert.Equal(t, "reached with "+flag, reached(), want)
			}
		})
	}
}

func TestNoRouteOrQueryLeadsOut(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	// A kernel with tunnel drivers adds their devices, which are down, so routes tell more than devices.
	prints(t, s.run("--", "sh", "-c", `tail -n +2 /proc/net/route | grep -v ^lo; grep -sv ' lo$' /proc/net/ipv6_route /proc/net/if_inet6; true`), "")
	prints(t, s.run("--", s.probe, "lookup", s.DNS.Addr, rig.Host+"."), "[]\n")
	assert.Equal(t, "queries", len(s.DNS.Queries()), 0)
	prints(t, s.bare(s.probe, "lookup", s.DNS.Addr, rig.Host+"."), "[127.0.0.1]\n")
}

func TestSameUserAndDirectory(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	const who = `id -u; id -g; pwd -P; umask; ulimit -n`
	prints(t, s.script(`umask 027; ulimit -Sn 512; exec "$@"`, s.wrap("--", "sh", "-c", who)...), s.script(`umask 027; ulimit -Sn 512; `+who).Stdout)
	prints(t, s.run("--", "id", "-u"), fmt.Sprintln(uid()))
}

func TestNoCapabilities(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	want := ""
	for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
		want += "Cap" + set + ":\t0000000000000000\n"
	}
	want += "NoNewPrivs:\t1\n"
	argv := s.wrap("--", "grep", "-E", "^(Cap|NoNewPrivs)", "/proc/self/status")
	prints(t, s.bare(argv...), want)
	prints(t, s.bare(append([]string{s.probe, "namespace", "0"}, argv...)...), want) // exec treats root differently
}

// The wrapper has a network and the same uid. The kernel guards its memory as it does this link.
func TestWrapperIsOutOfReach(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	const look = `readlink /proc/$PPID/ns/net`
	assert.Equal(t, "isolated", s.run("--confine=false", "--", "sh", "-c", look).Code, 1)
	assert.Equal(t, "under a shell", s.script(`"$@"; exit $?`, "sh", "-c", look).Code, 0)
}

func TestInheritedFilesStayAndSocketsClose(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	file, err := os.Open(s.write("file", "text\n", 0o600))
	assert.Must(t, err)
	defer file.Close()
	socket, err := rig.Listen(t, "127.0.0.1:0").(*net.TCPListener).File()
	assert.Must(t, err)
	defer socket.Close()
	argv := s.asUser(s.wrap("--", "sh", "-c", `cat <&3; readlink /proc/$$/fd/* | grep -c socket:; true`)...)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = s.dir, s.env, []*os.File{file, socket}
	out, err := cmd.CombinedOutput()
	assert.Must(t, err)
	assert.Equal(t, "the file, and the number of sockets", string(out), "text\n0\n")
}
