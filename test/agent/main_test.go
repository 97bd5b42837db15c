//go:build linux

// Package agent tests fetchgate with a real agent and its tools, and the GitHub Actions example.
package agent

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// unprivileged gives dir to a user who is not root, and makes c run as that
// user. It is for use inside [rig.InNamespace].
func unprivileged(t *testing.T, dir string, c rig.Cmd) rig.Cmd {
	t.Helper()
	wrapper := []string{"unshare", "--map-user=65534", "--map-group=65534"}
	if onlyOneUID := strings.Fields(rig.ReadFile(t, "/proc/self/uid_map"))[2] == "1"; !onlyOneUID {
		assert.Must(t, exec.Command("chown", "-hR", "65534:65534", dir).Run())
		wrapper = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	return c.Under(rig.Need(t, wrapper[0]), wrapper[1:]...)
}
