package rig

import (
	"net"
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestInNamespace(t *testing.T) {
	t.Run("a subtest (with a pattern's marks)", func(t *testing.T) {
		here, err := os.Readlink("/proc/self/ns/net")
		assert.Must(t, err)
		outside := os.Getenv("RIG_OUTER_NAMESPACE")
		t.Setenv("RIG_OUTER_NAMESPACE", here)
		if !InNamespace(t) {
			return
		}
		if outside == "" || outside == here {
			t.Errorf("the test runs in %s, and was started in %q", here, outside)
		}
		conn, err := net.Dial("tcp", Listen(t, "127.0.0.1:443").Addr().String())
		assert.Must(t, err)
		conn.Close()
	})
}
