package deploy

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// probeVariable turns the test binary into a client, so that it can run as another user.
const probeVariable = "DEPLOY_TEST_PROBE"

// probe sends a word over tcp, mptcp or udp, and returns an exit status.
func probe(network, addr string) int {
	dialer := net.Dialer{Timeout: rig.Patience / 3}
	dialer.SetMultipathTCP(network == "mptcp")
	conn, err := dialer.Dial(strings.TrimPrefix(network, "mp"), addr)
	if err == nil {
		defer conn.Close()
		_, err = io.WriteString(conn, "probe")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// newCanary listens on addr, and returns a function that takes what has arrived.
func newCanary(t *testing.T, network, addr string) func() string {
	t.Helper()
	if network != "udp" {
		canary := rig.NewCanary(t, addr, nil)
		return func() string { _, got := canary.Take(t); return got }
	}
	conn, err := net.ListenPacket("udp", addr)
	assert.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return func() (got string) {
		_, err := conn.WriteTo([]byte("end"), conn.LocalAddr()) // queued behind the rest
		assert.Must(t, err)
		assert.Must(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
		for buf := make([]byte, 512); ; {
			n, _, err := conn.ReadFrom(buf)
			assert.Must(t, err)
			if string(buf[:n]) == "end" {
				return got
			}
			got += string(buf[:n])
		}
	}
}
