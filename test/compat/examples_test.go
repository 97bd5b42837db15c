package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The Go API's promise is the names that its runnable examples use.
func TestReleasedExamplesStillRun(t *testing.T) {
	root := rig.Root(t)
	forEachRelease(t, func(t *testing.T, source string) {
		for _, pkg := range []string{"policy", "proxy", "resolver"} {
			t.Run(pkg, func(t *testing.T) {
				// go test reuses a result unless something that this process opened has changed.
				_, err := os.ReadDir(filepath.Join(root, pkg))
				assert.Must(t, err)

				// Given a file, go finds its imports in the module of the working folder, which
				// is today's. It runs the examples in their own folder, beside the release's configs.
				examples := filepath.Join(source, pkg, "example_test.go")
				output := runTool(t, root, "go", "test", "-v", "-vet=off", "-count=1", examples)
				assert.Contains(t, "the output of go test", output, "--- PASS: Example")
			})
		}
	})
}
