package run

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestCrossCompiles(t *testing.T) {
	rig.Slow(t)
	for _, system := range []string{"darwin", "linux"} {
		assert.Must(t, build(os.DevNull, "../../cmd/fetchgate", "GOOS="+system, "GOARCH=arm64"))
	}
}
