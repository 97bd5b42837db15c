package hostport

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// On a busy machine, Shutdown can come before the command's connection has been accepted.
func TestQueuedConnectionIsServedAtShutdown(t *testing.T) {
	t.Parallel()
	server := rig.NewCanary(t, "127.0.0.1:0", nil)
	// Another loopback address stands for the command's namespace.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2), Port: server.Port})
	if err != nil {
		rig.Unavailable(t, err.Error())
	}
	command := socket.Dial(t, listener)
	socket.Send(t, command, "bye")
	command.Close()
	assert.Must(t, listener.SetDeadline(time.Now()))

	ports := Start(Config{Log: audit.NewLog(io.Discard, audit.LogOptions{})}, []net.Listener{listener})
	assert.Must(t, ports.Shutdown(t.Context()))
	_, received := server.Take(t)
	assert.Equal(t, "what arrived", received, "bye")
}
