package run

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestCrossCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("a first build for another system is slow")
	}
	for _, system := range []string{"darwin", "linux"} {
		assert.Must(t, build(os.DevNull, "../../cmd/fetchgate", "GOOS="+system, "GOARCH=arm64"))
	}
}
