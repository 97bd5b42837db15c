package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func openInNewFolder(t *testing.T) *File {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "logs")
	assert.Must(t, os.Mkdir(folder, 0o700))
	f, err := OpenFile(filepath.Join(folder, "audit.jsonl"))
	assert.Must(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	assert.Must(t, err)
	if string(got) != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestNoRecordGoesToADeletedFile(t *testing.T) {
	f := openInNewFolder(t)
	assert.Must(t, os.RemoveAll(filepath.Dir(f.path)))
	for range 3 {
		if _, err := f.Write([]byte("lost\n")); err == nil {
			t.Fatal("a write to a deleted file succeeded")
		}
	}
	assert.Must(t, os.Mkdir(filepath.Dir(f.path), 0o700))
	_, err := f.Write([]byte("kept\n"))
	assert.Must(t, err)
	wantContent(t, f.path, "kept\n")

	var said []string
	stop := f.Follow(func(format string, args ...any) { said = append(said, assert.Message(fmt.Errorf(format, args...))) })
	stop()
	if len(said) != 2 || !strings.Contains(said[0], "cannot be opened again") {
		t.Errorf("got %q, want one failure and one recovery", said)
	}
}

func TestRestoringFollowsNoLink(t *testing.T) {
	for name, replace := range map[string]func(other, log string) error{
		"symbolic link": os.Symlink,
		"hard link":     os.Link,
		"pipe":          func(_, log string) error { return syscall.Mkfifo(log, 0o600) },
		"linked folder": func(other, log string) error {
			folder := filepath.Dir(log)
			return errors.Join(os.Remove(folder), os.Symlink(filepath.Dir(other), folder))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := openInNewFolder(t)
			other := filepath.Join(t.TempDir(), "audit.jsonl")
			assert.Must(t, os.WriteFile(other, []byte("mine"), 0o600))
			assert.Must(t, os.Remove(f.path))
			assert.Must(t, replace(other, f.path))
			if _, err := f.Write([]byte("record\n")); err == nil {
				t.Error("the write succeeded")
			}
			wantContent(t, other, "mine")
		})
	}
}

func TestALogThatWasALinkFromTheStartIsRestored(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	t.Setenv("HOME", t.TempDir()) // A link is trusted there.
	link := filepath.Join(os.Getenv("HOME"), "link")
	assert.Must(t, os.Symlink(target, link))
	f, err := OpenFile(link)
	assert.Must(t, err)
	defer f.Close()
	assert.Must(t, os.Remove(target))
	_, err = f.Write([]byte("record\n"))
	assert.Must(t, err)
	wantContent(t, link, "record\n")
}
