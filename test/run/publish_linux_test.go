package run

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// portToPublish returns a port that the kernel gives to nobody else. A server can still name it.
func portToPublish(t *testing.T) string {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	assert.Must(t, err)
	t.Cleanup(func() { syscall.Close(fd) })
	assert.Must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	assert.Must(t, syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0))
	assert.Must(t, syscall.Bind(fd, &syscall.SockaddrInet6{}))
	bound, err := syscall.Getsockname(fd)
	assert.Must(t, err)
	return strconv.Itoa(bound.(*syscall.SockaddrInet6).Port)
}

// publish starts a shell script in which $1 is a published port.
func (s *workspace) publish(port, script string, flags ...string) *rig.Process {
	flags = append(flags, "--audit-log", "audit.jsonl", "--publish", port, "--", "/bin/sh", "-c", script, "-", port)
	return rig.Start(s.t, s.cmd(s.wrap(flags...)...))
}

func visit(t *testing.T, host, port string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", net.JoinHostPort(host, port))
	assert.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	assert.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	return conn.(*net.TCPConn)
}

func exchange(t *testing.T, conn *net.TCPConn, line string) *net.TCPConn {
	t.Helper()
	socket.Send(t, conn, line+"\n")
	socket.Expect(t, conn, line+"\n")
	return conn
}

func restOf(t *testing.T, conn net.Conn) string {
	t.Helper()
	rest, err := io.ReadAll(conn)
	assert.Must(t, err)
	return string(rest)
}

// wantReset allows for a reset that comes before connect has returned.
func wantReset(t *testing.T, port string) {
	t.Helper()
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err == nil {
		defer conn.Close()
		assert.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		_, err = conn.Read(make([]byte, 1))
	}
	assert.Contains(t, "the connection's end", assert.Message(err), "connection reset")
}

func TestPublishedPortFollowsTheCommandsServers(t *testing.T) {
	t.Parallel()
	const script = `echo waiting >&2; until [ -e start ]; do sleep 0.01; done
		for host in 127.0.0.1 [::1] 0.0.0.0; do probe echo "$host:$1"; done`
	for _, mode := range []string{"--confine=true", "--confine=false"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t)
			port := portToPublish(t)
			run := s.publish(port, script, mode, "--fail-on-deny")
			run.AwaitStderr(t, "waiting", 1)
			wantReset(t, port)
			_, err := net.Dial("tcp", "127.0.0.2:"+port)
			assert.Contains(t, "another address of the machine", assert.Message(err), "connection refused")

			s.write("start", "", 0o600)
			for server := range 3 {
				run.AwaitStderr(t, "listening on", server+1)
				first := exchange(t, visit(t, "127.0.0.1", port), "hello")
				assert.Must(t, first.CloseWrite())
				assert.Equal(t, "after the client's half-close", restOf(t, first), "bye\n")

				second := exchange(t, visit(t, "::1", port), "hush")
				assert.Equal(t, "after the server's half-close", restOf(t, second), "")
				socket.Send(t, second, "quit\n")
			}
			got := run.Wait(t)
			assert.Equal(t, "the status", got.Code, 0)
			assert.Contains(t, "the summary", got.Stderr,
				"1 x error connect_failed localhost:"+port+" (published)", "had no server on port "+port)
			wantPublishRecords(t, s, port)
		})
	}
}

func wantPublishRecords(t *testing.T, s *workspace, port string) {
	t.Helper()
	var decisions []string
	closes := map[string]rig.Record{}
	records := s.hostPortRecords()
	for _, r := range records {
		if r.Event == "close" {
			closes[r.ID] = r
		} else {
			decisions = append(decisions, r.Event+" "+r.Decision+" "+strings.TrimSuffix(r.Pinned, ":"+port))
		}
	}
	const toIPv4, toIPv6 = ",publish allow 127.0.0.1", ",publish allow [::1]"
	assert.Equal(t, "decisions", strings.Join(decisions, ","), "publish error "+toIPv4+toIPv4+toIPv6+toIPv6+toIPv4+toIPv4)
	assert.Equal(t, "closes", len(closes), 6)
	assert.Equal(t, "bytes up, from the command", closes[records[1].ID].BytesUp, len("hello\nbye\n"))
	assert.Equal(t, "bytes down", closes[records[1].ID].BytesDown, len("hello\n"))

	audit := func(args ...string) rig.Result {
		return rig.Fetchgate(t, append([]string{"audit", s.path("audit.jsonl")}, args...)...)
	}
	report := audit().Stdout
	assert.Contains(t, "the report", report, "to published ports", " "+port+" ", "(published)")
	assert.Lacks(t, "the report", report, "the machine's own ports")
	assert.Contains(t, "the JSON", audit("--format=json").Stdout, `"published_ports"`, `{"port":`+port+`,"count":6,`)
	assert.Contains(t, "the explanation", audit("--id", records[1].ID).Stdout, "published this port")
	assert.Equal(t, "the replay's status", audit("--replay", s.path("policy.yml")).Code, 0)
}

func TestPublishedConnectionsAreBoundedAndEndWithTheRun(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	port, other := portToPublish(t), portToPublish(t)
	run := s.publish(port, "probe echo :"+other+` & probe echo ":$1"`, "--publish", other)
	run.AwaitStderr(t, "listening on", 2)
	exchange(t, visit(t, "127.0.0.1", other), "flood") // This client reads no more.
	var open []*net.TCPConn
	for range 255 {
		conn := visit(t, "127.0.0.1", port)
		socket.Send(t, conn, "hello\n")
		open = append(open, conn)
	}
	for _, conn := range open {
		socket.Expect(t, conn, "hello\n")
	}
	wantReset(t, port)

	socket.Send(t, open[0], "quit\n")
	got := run.Wait(t)
	assert.Equal(t, "the status", got.Code, 0)
	assert.Contains(t, "the summary", got.Stderr, "1 x deny limit_exceeded localhost:"+port+" (published)")
	assert.Equal(t, "records", len(s.hostPortRecords()), 2*256+1)
}

func TestPublishingGivesTheCommandNothing(t *testing.T) {
	t.Parallel()
	const ownDescriptors = `ls -l /proc/$$/fd; `
	s := newWorkspace(t)
	got := s.publish(portToPublish(t), ownDescriptors).Wait(t)
	assert.Contains(t, "a confined command's descriptors", got.Stdout, "pipe:")
	assert.Lacks(t, "a confined command's descriptors", got.Stdout, "socket:")

	// Without confinement the socket maker is a process, which the command can see.
	port := portToPublish(t)
	run := s.publish(port, `echo $PPID; `+ownDescriptors+`probe echo ":$1"`, "--confine=false")
	run.AwaitStderr(t, "listening on", 1)
	wrapper, descriptors, _ := strings.Cut(run.Stdout(), "\n")
	assert.Lacks(t, "the command's descriptors", descriptors, "socket:")
	maker := makerOf(t, wrapper)
	assert.Contains(t, "the maker", rig.ReadFile(t, maker+"/status"), "Seccomp:\t2", "CapPrm:\t0000000000000000",
		"NSsid:\t"+filepath.Base(maker)+"\n")
	socket.Send(t, visit(t, "127.0.0.1", port), "quit\n")
	run.Wait(t)
	rig.Eventually(t, "the maker's end", func() bool {
		name, _ := os.ReadFile(maker + "/cmdline") // A zombie's is empty.
		return len(name) == 0
	})
}

// makerOf returns the folder in /proc of a wrapper's socket maker.
func makerOf(t *testing.T, wrapper string) string {
	t.Helper()
	folders, err := filepath.Glob("/proc/[0-9]*")
	assert.Must(t, err)
	for _, folder := range folders {
		name, _ := os.ReadFile(folder + "/cmdline") // The process may have ended.
		if string(name) != "fetchgate-publish\x00" {
			continue
		}
		if status, _ := os.ReadFile(folder + "/status"); strings.Contains(string(status), "PPid:\t"+wrapper+"\n") {
			return folder
		}
	}
	t.Fatal("the wrapper has no socket maker")
	return ""
}

func TestPublishBadUsage(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	cases := map[string]string{
		"--publish=0":                     "from 1024 to 65535",
		"--publish=8080:80":               "want one port",
		"--publish=443":                   "privileged",
		"--publish=2000 --publish=02000":  "given twice",
		"--publish=2000 --host-port=2000": "both --host-port and --publish",
		"--host-port=2000 --publish=2000": "both --host-port and --publish",
		"--publish=2000 --no-isolate":     "cannot be used with --publish",
	}
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		busy := portToPublish(t)
		rig.Listen(t, host+":"+busy)
		cases["--publish="+busy] = fmt.Sprintf("--publish %s: listen tcp %s:%[1]s: bind: address already in use\nhint: ", busy, host)
	}
	for flags, want := range cases {
		got := s.run(append(strings.Fields(flags), "--", "echo", "started")...)
		assert.Equal(t, flags+": the status", got.Code, 125)
		assert.Equal(t, flags+": the output", got.Stdout, "")
		assert.Contains(t, "the message", got.Stderr, want)
	}
}
