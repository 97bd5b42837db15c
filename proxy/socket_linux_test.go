package proxy

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/proxy/internal/relay"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

func countPipeEnds(t *testing.T) (ends int) {
	t.Helper()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	assert.Must(t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // The one that Glob used is gone.
		if strings.HasPrefix(target, "pipe:") {
			ends++
		}
	}
	return ends
}

func TestShutdownLeavesNoPipe(t *testing.T) {
	relay.CloseIdlePipes()
	before := countPipeEnds(t)
	s := newRelayServer(t, disguise{}, "")
	client, origin := s.open(t)
	go pour(origin, 0, 8<<20)
	_, err := io.Copy(io.Discard, client)
	assert.Must(t, err)
	client.Close()
	s.closes(t)
	assert.Must(t, s.server.Shutdown(t.Context()))
	if open := countPipeEnds(t) - before; open != 0 {
		t.Errorf("%d ends of pipes are open", open)
	}
}

func TestLastingConnectionsGetKeepAlive(t *testing.T) {
	await := func(what string, conn net.Conn) {
		rig.Eventually(t, "keepalive to "+what, func() bool {
			return socket.Control(t, conn, func(fd int) (int, error) { return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE) }) == 1
		})
	}
	s := newRelayServer(t, disguise{}, "")
	s.open(t)
	await("a tunnel's client", <-s.accepted)
	await("a tunnel's origin", <-s.dialled)

	socket.Send(t, socket.Dial(t, s.front), "GET "+s.Site.URL("/")+" HTTP/1.1\r\nHost: "+s.Site.Authority()+"\r\n\r\n")
	socket.Accept(t, s.origin)
	await("a request's origin", <-s.dialled)
}
