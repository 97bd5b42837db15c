package sandbox

import (
	"net"
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/internal/run/mounts"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// narrowPorts leaves the kernel of the test's namespace only a range of ports to pick from.
func narrowPorts(t *testing.T, span string) {
	t.Helper()
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte(span), 0); err != nil {
		rig.Unavailable(t, err.Error())
	}
}

func TestProxyGetsNoPublishedPort(t *testing.T) {
	if !rig.InNamespace(t) {
		return
	}
	narrowPorts(t, "40000 40050")
	var spec Spec
	for port := range uint16(50) {
		spec.Publish = append(spec.Publish, 40000+port)
	}
	listeners, err := listenBesidePublished(spec)
	assert.Must(t, err)
	assert.Equal(t, "the proxy's address", listeners[0].(net.Listener).Addr().String(), "127.0.0.1:40050")
	rig.Listen(t, "127.0.0.1:40000")
}

func TestPublishedPortIsNotConnectedToItself(t *testing.T) {
	if !rig.InNamespace(t) {
		return
	}
	narrowPorts(t, "40000 40000")
	channel, err := startMaker(Spec{Files: &mounts.Plan{}})
	assert.Must(t, err)
	var s Sandbox
	assert.Must(t, adopt(&s.maker, channel, net.FileConn))
	defer s.maker.Close()

	_, err = s.DialPublished(t.Context(), 40000)
	assert.Contains(t, "the error", assert.Message(err), "no server on this port")
	// The maker may still hold its copy of the socket.
	rig.Eventually(t, "a free port", func() bool {
		server, err := net.Listen("tcp", ":40000")
		return err == nil && server.Close() == nil
	})
}
