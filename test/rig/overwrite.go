package rig

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// OverwriteKeepingTime changes a file as cp -p does, from one with the same size and time.
func OverwriteKeepingTime(t testing.TB, path, content string) {
	t.Helper()
	before, err := os.Stat(path)
	assert.Must(t, err)
	assert.Equal(t, "the new size", int64(len(content)), before.Size())
	assert.Must(t, os.WriteFile(path, []byte(content), 0o600))
	assert.Must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
}
