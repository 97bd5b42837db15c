package run

import (
	"os"
	"testing"
)

func TestCrossCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("a first build for another system is slow")
	}
	for _, system := range []string{"darwin", "linux"} {
		must(t, build(os.DevNull, "../../cmd/fetchgate", "GOOS="+system, "GOARCH=arm64"))
	}
}
