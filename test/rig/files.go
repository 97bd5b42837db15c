package rig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// PublicDir returns a temporary folder that other users can read.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	assert.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	assert.Must(t, os.Chmod(dir, 0o755))
	return dir
}

// WriteFile writes a file into a new temporary folder and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	assert.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns the text of a file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.Must(t, err)
	return string(content)
}

// Put writes a file that every user can read and run, makes its folders, and returns path.
func Put(t testing.TB, path, content string) string {
	t.Helper()
	assert.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.Must(t, os.WriteFile(path, []byte(content), 0o755))
	assert.Must(t, os.Chmod(path, 0o755))
	return path
}

// ReplaceFile renames a new file over path.
func ReplaceFile(t testing.TB, path, content string) {
	t.Helper()
	assert.Must(t, os.WriteFile(path+".new", []byte(content), 0o600))
	assert.Must(t, os.Rename(path+".new", path))
}

// OverwriteKeepingTime changes a file as cp -p does, from one with the same size and time.
func OverwriteKeepingTime(t testing.TB, path, content string) {
	t.Helper()
	before, err := os.Stat(path)
	assert.Must(t, err)
	assert.Equal(t, "the new size", int64(len(content)), before.Size())
	assert.Must(t, os.WriteFile(path, []byte(content), 0o600))
	assert.Must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
}
