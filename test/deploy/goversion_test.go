package deploy

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The action and .ci/run read go.mod themselves. These two files cannot, so they repeat it.
func TestImageAndReleasesNameTheToolchain(t *testing.T) {
	toolchain := rig.Toolchain(t)

	dockerfile := rig.ReadFile(t, inRepo(t, "Dockerfile"))
	assert.Contains(t, "the Dockerfile", dockerfile, "/golang:"+strings.TrimPrefix(toolchain, "go")+"\n")
	releases := rig.ReadFile(t, inRepo(t, ".goreleaser.yaml"))
	assert.Contains(t, "GoReleaser's settings", releases, "GOTOOLCHAIN="+toolchain+"]")
}

func TestCIRunsOnTheToolchain(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("outside CI, any Go that go.mod accepts may run the tests")
	}
	if toolchain := rig.Toolchain(t); runtime.Version() != toolchain {
		t.Errorf("CI runs on %s, but we ship with %s: set GOTOOLCHAIN=%[2]s", runtime.Version(), toolchain)
	}
}
