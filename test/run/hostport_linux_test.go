package run

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func echoServer(t *testing.T, addr string) *rig.Canary {
	t.Helper()
	return rig.NewCanary(t, addr, func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
}

// reserve binds a port and does not listen, so that it refuses connections and no other
// program can take it.
func reserve(t *testing.T, family int, addr syscall.Sockaddr) syscall.Sockaddr {
	t.Helper()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	assert.Must(t, err)
	t.Cleanup(func() { syscall.Close(fd) })
	assert.Must(t, syscall.Bind(fd, addr))
	bound, err := syscall.Getsockname(fd)
	assert.Must(t, err)
	return bound
}

func closedIPv4Port(t *testing.T) int {
	t.Helper()
	bound := reserve(t, syscall.AF_INET, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	return bound.(*syscall.SockaddrInet4).Port
}

// withHostPort runs a bash script in which $1 is a port that the command is given.
func (s *workspace) withHostPort(port int, script string, flags ...string) rig.Result {
	text := strconv.Itoa(port)
	flags = append([]string{"--audit-log", "audit.jsonl"}, flags...)
	return s.run(append(flags, "--host-port", text, "--", s.need("bash"), "-c", script, "-", text)...)
}

func (s *workspace) hostPortRecords() []rig.Record {
	return rig.ReadRecords(s.t, s.path("audit.jsonl"))
}

const askEcho = `exec 3<>/dev/tcp/127.0.0.1/$1 && echo hello >&3 && head -n1 <&3`

func TestHostPortIsRelayedAndRecorded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		addr  string
		flags []string
	}{
		"IPv4":      {addr: "127.0.0.1:0"},
		"only IPv6": {addr: fmt.Sprintf("[::1]:%d", closedIPv4Port(t))},
		"confined":  {addr: "127.0.0.1:0", flags: []string{"--read", "."}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWorkspace(t)
			server := echoServer(t, c.addr)
			r := s.withHostPort(server.Port, askEcho, c.flags...)
			assert.Equal(t, "the result", r, rig.Result{Stdout: "hello\n"})

			records := s.hostPortRecords()
			rig.WantRecords(t, records, "host_port allow", "close")
			assert.Equal(t, "pinned", records[0].Pinned, server.Addr)
			assert.Equal(t, "the close's id", records[1].ID, records[0].ID)
			assert.Equal(t, "bytes up", records[1].BytesUp, len("hello\n"))
			assert.Equal(t, "bytes down", records[1].BytesDown, len("hello\n"))

			log := s.path("audit.jsonl")
			assert.Contains(t, "the report", rig.Fetchgate(t, "audit", log).Stdout,
				"the machine's own ports", fmt.Sprintf(" %d ", server.Port), records[0].ID)
			assert.Contains(t, "the JSON", rig.Fetchgate(t, "audit", "--format=json", log).Stdout,
				`"host_ports"`, fmt.Sprintf(`{"port":%d,"count":1,`, server.Port))
			replay := rig.Fetchgate(t, "audit", "--replay", s.path("policy.yml"), log)
			assert.Equal(t, "the replay's status", replay.Code, 0)
		})
	}
}

func TestHostPortOpensNoOtherPort(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	given := echoServer(t, "127.0.0.1:0")
	other := echoServer(t, "127.0.0.1:0")
	r := s.withHostPort(given.Port, fmt.Sprintf("echo hello >/dev/tcp/127.0.0.1/%d", other.Port))
	assert.Contains(t, "the messages", r.Stderr, "Connection refused")
	other.WantNoConnection(t)
	given.WantNoConnection(t)
}

func TestHostPortDeliversTheCommandsLastWords(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	server := rig.NewCanary(t, "127.0.0.1:0", nil)
	s.withHostPort(server.Port, `echo bye >/dev/tcp/127.0.0.1/$1`)
	_, received := server.Take(t)
	assert.Equal(t, "what arrived", received, "bye\n")
}

func TestHostPortWithoutAServerIsNamed(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	port := closedIPv4Port(t)
	reserve(t, syscall.AF_INET6, &syscall.SockaddrInet6{Addr: [16]byte{15: 1}, Port: port})
	r := s.withHostPort(port, askEcho)
	want := fmt.Sprintf("1 x error connect_failed localhost:%d", port)
	assert.Contains(t, "the summary", r.Stderr, want)
	rig.WantRecords(t, s.hostPortRecords(), "host_port error connect_failed")
}

func TestHostPortPassesNothingWithoutARecord(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	server := echoServer(t, "127.0.0.1:0")
	port := strconv.Itoa(server.Port)
	r := s.run("--audit-log", "/dev/full", "--host-port", port, "--",
		s.need("bash"), "-c", "("+askEcho+"); ("+askEcho+")", "-", port)
	assert.Equal(t, "the status", r.Code, 125)
	assert.Equal(t, "the answers", r.Stdout, "")
	conns, received := server.Take(t)
	assert.Equal(t, "what arrived", received, "")
	assert.Equal(t, "connections, until the log was known to fail", conns, 1)
}

func TestHostPortConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	server := echoServer(t, "127.0.0.1:0")
	const script = `trap '' PIPE; for i in {1..257}; do
		exec {fd}<>/dev/tcp/127.0.0.1/$1 && echo >&$fd && read -u $fd && echo ok
	done; true`
	r := s.withHostPort(server.Port, script, "--fail-on-deny")
	assert.Equal(t, "answers", strings.Count(r.Stdout, "ok"), 256)
	assert.Equal(t, "the status", r.Code, 3)
	assert.Contains(t, "the summary", r.Stderr, "1 x deny limit_exceeded localhost:")

	const oneByOne = `for i in {1..300}; do
		exec 3<>/dev/tcp/127.0.0.1/$1 && echo >&3 && read -u 3 && echo ok
	done`
	r = s.withHostPort(server.Port, oneByOne)
	assert.Equal(t, "answers, one by one", strings.Count(r.Stdout, "ok"), 300)
}

func TestHostPortIsCutWhenTheCommandEnds(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	neverCloses := rig.NewCanary(t, "127.0.0.1:0", func(conn net.Conn) {
		fmt.Fprintln(conn, "hello")
		<-t.Context().Done()
	})
	r := s.withHostPort(neverCloses.Port, askEcho)
	assert.Equal(t, "the result", r, rig.Result{Stdout: "hello\n"})
	rig.WantRecords(t, s.hostPortRecords(), "host_port allow", "close shutdown")
}

func TestHostPortBadUsage(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	var tooMany []string
	for port := range 101 {
		tooMany = append(tooMany, fmt.Sprintf("--host-port=%d", 2000+port))
	}
	for _, c := range []struct{ flags, want string }{
		{"--host-port=0", "from 1 to 65535"},
		{"--host-port=65536", "from 1 to 65535"},
		{"--host-port=", "from 1 to 65535"},
		{"--host-port=localhost:2000", "with no host"},
		{"--host-port=2000 --host-port=02000", "given twice"},
		{"--host-port=2000 --no-isolate", "cannot be used with --host-port"},
		{strings.Join(tooMany, " "), "the limit is 100 ports"},
	} {
		r := s.run(append(strings.Fields(c.flags), "--", "/bin/true")...)
		assert.Equal(t, c.want+": the status", r.Code, 125)
		assert.Contains(t, "the message", r.Stderr, c.want)
	}
	assert.Equal(t, "100 ports", s.run(append(tooMany[1:], "--", "/bin/true")...), rig.Result{})
}

func TestRunLabelsEveryRecord(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	server := echoServer(t, "127.0.0.1:0")
	s.need("curl")
	s.withHostPort(server.Port, "curl -s "+s.URL("/")+"; "+askEcho, "--label", "job=a,b=c")
	log := rig.ReadFile(t, s.path("audit.jsonl"))
	assert.Equal(t, "records", len(s.hostPortRecords()), 6)
	assert.Equal(t, "labelled records", strings.Count(log, `"labels":{"job":"a,b=c"}`), 6)
	assert.Equal(t, "a bad label's status", s.run("--label", "job", "--", "/bin/true").Code, 125)
}
