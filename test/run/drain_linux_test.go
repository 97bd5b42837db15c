package run

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// lateRead is well past the time that run gives connections which carry nothing.
const lateRead = time.Second

// fillAndLeave connects to a host port or through the proxy, writes until the server
// takes no more, prints how much that was, and exits.
const fillAndLeave = `
import os, socket, ssl, sys, urllib.parse
way, port = sys.argv[1], int(sys.argv[2])
if way == "port":
    conn = socket.create_connection(("127.0.0.1", port))
else:
    conn = socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]).port))
    conn.sendall(b"CONNECT origin.test:%d HTTP/1.1\r\nHost: origin.test\r\n\r\n" % port)
    conn.recv(4096)
    conn = ssl.create_default_context().wrap_socket(conn, server_hostname="origin.test")
if way == "inspected":
    conn.sendall(b"POST / HTTP/1.1\r\nHost: origin.test:%d\r\nContent-Length: 1000000000\r\n\r\n" % port)
conn.settimeout(0.3)
sent = 0
try:
    while True:
        sent += conn.send(bytes(16384))
except socket.timeout:
    pass
try:
    conn.recv(1)  # A close with a session ticket unread would be a reset.
except socket.timeout:
    print(sent)
`

// abandonUpload runs fillAndLeave, and returns once the command has printed its count.
func (s *workspace) abandonUpload(way string, accept func()) (run *rig.Process, sent int64) {
	s.t.Helper()
	port := strconv.Itoa(s.Port)
	argv := s.wrap("--host-port", port, "--", s.need("python3"), "-c", fillAndLeave, way, port)
	run = rig.Start(s.t, s.cmd(argv...))
	accept()
	rig.Eventually(s.t, "the command to end", func() bool {
		return strings.HasSuffix(run.Stdout(), "\n") || run.Exited()
	})
	_, err := fmt.Sscan(run.Stdout(), &sent)
	assert.Must(s.t, err)
	return run, sent
}

// withAbandonedUpload gives a test the server's end of an upload that it has not read.
func withAbandonedUpload(t *testing.T, test func(t *testing.T, run *rig.Process, server net.Conn, sent int64)) {
	t.Parallel()
	for _, way := range []string{"port", "tunnel"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			listener := rig.Listen(t, "127.0.0.1:0")
			s := workspaceAt(t, rig.SiteAt(t, listener.Addr().(*net.TCPAddr).Port))
			s.write("policy.yml", s.Policy("inspect: false"), 0o600)
			var server net.Conn
			run, sent := s.abandonUpload(way, func() {
				server = socket.Accept(t, listener)
				if way == "tunnel" {
					secure := tls.Server(server, s.ServerConfig(t))
					assert.Must(t, secure.Handshake())
					server = secure
				}
			})
			test(t, run, server, sent)
		})
	}
}

func TestUploadOutlivesTheCommand(t *testing.T) {
	withAbandonedUpload(t, func(t *testing.T, run *rig.Process, server net.Conn, sent int64) {
		time.Sleep(lateRead)
		received, err := io.Copy(io.Discard, server)
		// The write that timed out can leave a part of a TLS record.
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the upload ended with %v", err)
		}
		assert.Equal(t, "bytes that arrived", received, sent)
		assert.Equal(t, "the result", run.Wait(t), rig.Result{Stdout: fmt.Sprintln(sent)})
	})
}

func TestInspectedUploadOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	mayRead := make(chan struct{})
	received := make(chan int64, 1)
	s := workspaceAt(t, rig.NewSite(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-mayRead:
		case <-t.Context().Done():
		}
		n, _ := io.Copy(io.Discard, r.Body) // The body is shorter than it was said to be.
		received <- n
	}))
	s.write("policy.yml", s.Policy("methods: [POST]"), 0o600)
	run, sent := s.abandonUpload("inspected", func() {})
	time.Sleep(lateRead)
	close(mayRead)
	// A request that its client has left is cancelled, and may lack its last piece.
	if n := <-received; n < sent-1<<20 {
		t.Errorf("%d of %d bytes arrived", n, sent)
	}
	assert.Equal(t, "the status", run.Wait(t).Code, 0)
}

func wantUndelivered(t *testing.T, run *rig.Process, server net.Conn) {
	t.Helper()
	result := run.Wait(t)
	assert.Equal(t, "the status", result.Code, 125)
	port := server.LocalAddr().(*net.TCPAddr).Port
	assert.Contains(t, "the message", result.Stderr, fmt.Sprintf(":%d did not read all", port), "hint: ")
	assert.Must(t, server.SetDeadline(time.Now().Add(rig.Patience)))
	if _, err := io.Copy(io.Discard, server); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the upload ended with %v, want a reset", err)
	}
}

func TestSignalEndsTheWaitForAnUpload(t *testing.T) {
	withAbandonedUpload(t, func(t *testing.T, run *rig.Process, server net.Conn, _ int64) {
		time.Sleep(lateRead)
		run.Signal(t, syscall.SIGTERM)
		wantUndelivered(t, run, server)
	})
}

func TestCommandThatGivesUpOnAnUploadKeepsItsStatus(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	listener := rig.Listen(t, "127.0.0.1:0")
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	argv := s.wrap("--host-port", port, "--", s.need("python3"), "-c", fillAndLeave+"sys.exit(28)", "port", port)
	run := rig.Start(t, s.cmd(argv...))
	socket.Accept(t, listener)
	rig.Eventually(t, "the command to end", func() bool { return run.Stdout() != "" })
	time.Sleep(lateRead)
	run.Signal(t, syscall.SIGTERM)
	result := run.Wait(t)
	assert.Equal(t, "the status", result.Code, 28)
	assert.Contains(t, "the message", result.Stderr, "did not read all")
}

func TestUploadThatIsNeverReadIsResetAndNamed(t *testing.T) {
	rig.Slow(t)
	withAbandonedUpload(t, func(t *testing.T, run *rig.Process, server net.Conn, _ int64) {
		wantUndelivered(t, run, server)
	})
}

func TestHostPortPassesAResetOn(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t)
	listener := rig.Listen(t, "127.0.0.1:0")
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	const script = `exec 3<>/dev/tcp/127.0.0.1/$1 && echo hello >&3 && cat <&3`
	run := rig.Start(t, s.cmd(s.wrap("--host-port", port, "--", s.need("bash"), "-c", script, "-", port)...))
	server := socket.Accept(t, listener)
	socket.Expect(t, server, "hello\n")
	socket.Send(t, server, "half an ans")
	socket.Reset(server)
	result := run.Wait(t)
	assert.Equal(t, "what arrived", result.Stdout, "half an ans")
	assert.Contains(t, "cat's message", result.Stderr, "Connection reset")
}
