package file

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// A scene is a real file that says "old", and its Watcher, under a fake clock.
type scene struct {
	Watcher[string]
	t        *testing.T
	path     string
	applied  []string
	failures []error
}

func inScene(t *testing.T, test func(s *scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t, path: filepath.Join(t.TempDir(), "file")}
		s.Load = func() (string, error) {
			text, err := os.ReadFile(s.path)
			return string(text), err
		}
		s.Apply = func(text string) error {
			s.applied = append(s.applied, text)
			return nil
		}
		s.Fail = func(err error) { s.failures = append(s.failures, err) }
		s.write("old")
		if writersOf(s.path) != noWriters {
			t.Skip("the temporary folder's file system has no leases")
		}
		s.Watch(s.path)
		test(s)
	})
}

func (s *scene) write(text string) { assert.Must(s.t, os.WriteFile(s.path, []byte(text), 0o600)) }

func (s *scene) replace(text string) {
	assert.Must(s.t, os.WriteFile(s.path+".new", []byte(text), 0o600))
	assert.Must(s.t, os.Rename(s.path+".new", s.path))
}

// begin writes the start of the file, and leaves it open.
func (s *scene) begin(text string) *os.File {
	f, err := os.Create(s.path)
	assert.Must(s.t, err)
	_, err = f.WriteString(text)
	assert.Must(s.t, err)
	return f
}

func (s *scene) pollFor(d time.Duration) {
	for range d / PollEvery {
		s.Refresh(IfChanged)
		time.Sleep(PollEvery)
	}
	s.Refresh(IfChanged)
}

func (s *scene) want(applied string, failures int) {
	s.t.Helper()
	assert.Equal(s.t, "applied", strings.Join(s.applied, ","), applied)
	assert.Equal(s.t, "failures", len(s.failures), failures)
}

func TestChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	inScene(t, func(s *scene) {
		info, err := os.Stat(s.path)
		assert.Must(s.t, err)
		// A kernel may date two changes within one tick of its clock alike.
		for before := Stat(s.path); Stat(s.path).changed == before.changed; {
			s.write("new")
			assert.Must(s.t, os.Chtimes(s.path, info.ModTime(), info.ModTime()))
		}
		s.pollFor(time.Minute)
		s.want("new", 0)
	})
}

func TestFileIsReadOnceItHasStayedTheSame(t *testing.T) {
	inScene(t, func(s *scene) {
		for _, part := range []string{"", "ne", "new!"} {
			s.write(part)
			s.pollFor(settleFor - PollEvery)
			s.TakeReplaced()
			s.want("", 0)
		}
		s.pollFor(PollEvery)
		s.want("new!", 0)
	})
}

func TestFileIsNotReadWhileItHasAWriter(t *testing.T) {
	inScene(t, func(s *scene) {
		f := s.begin("ha")
		s.pollFor(MaxWait - PollEvery)
		s.want("", 0)
		s.pollFor(time.Minute)
		s.want("", 1)
		s.Refresh(AtOnce)
		s.want("", 2)
		assert.Equal(s.t, "the error is ErrUnsettled", errors.Is(s.failures[1], ErrUnsettled), true)
		assert.Must(s.t, f.Close())
		s.Refresh(IfChanged)
		s.want("ha", 2)
	})
}

func TestOnlyAWholeNewFileIsTakenAtOnce(t *testing.T) {
	inScene(t, func(s *scene) {
		s.replace("renamed")
		s.TakeReplaced()
		s.want("renamed", 0)

		assert.Must(s.t, os.Rename(s.path, s.path+".1"))
		f := s.begin("ha")
		s.TakeReplaced()
		assert.Must(s.t, f.Close())
		s.TakeReplaced() // The writer may open it again.
		s.want("renamed", 0)
		s.pollFor(settleFor)
		s.want("renamed,ha", 0)

		assert.Must(s.t, os.Rename(s.path, s.path+".2"))
		s.TakeReplaced()
		s.write("built in steps")
		s.TakeReplaced()
		s.want("renamed,ha", 0)
	})
}

func TestFileThatChangesAsItIsReadIsReadAgain(t *testing.T) {
	inScene(t, func(s *scene) {
		load := s.Load
		s.Load = func() (string, error) {
			defer s.write("the second")
			s.Load = load
			return load()
		}
		s.write("first")
		s.pollFor(time.Minute)
		s.want("the second", 0)
	})
}

func TestOnlyReplacingCannotPutAReadingOffForGood(t *testing.T) {
	inScene(t, func(s *scene) {
		for i := range 2 * MaxWait / PollEvery {
			s.write(strings.Repeat("x", int(i)))
			s.pollFor(PollEvery)
		}
		s.want("", 1)
	})
	inScene(t, func(s *scene) {
		for len(s.applied)+len(s.failures) == 0 {
			s.replace("new")
			s.pollFor(PollEvery)
		}
		s.want("new", 0)
	})
}

func TestFailureIsRetriedAndToldOnce(t *testing.T) {
	inScene(t, func(s *scene) {
		apply := s.Apply
		s.Apply = func(string) error { return errors.New("not now") }
		s.write("newer")
		s.pollFor(time.Minute)
		s.want("", 1)
		s.Apply = apply
		s.pollFor(retryEvery)
		s.want("newer", 1)
	})
}

func TestRereadNeedsNoChange(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pollFor(time.Minute)
		s.want("", 0)
		s.Refresh(AtOnce)
		s.want("old", 0)
	})
}

func TestChangeBeforeWatchIsFound(t *testing.T) {
	for loaded, want := range map[string]string{"old": "", "older": "old"} {
		inScene(t, func(s *scene) {
			s.Verify(func(text string) bool { return text == loaded })
			s.pollFor(time.Minute)
			s.want(want, 0)
		})
	}
}

func TestPipeIsNeverOpened(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Load = func() (string, error) { return "from the pipe", nil }
		assert.Must(s.t, os.Remove(s.path))
		assert.Must(s.t, syscall.Mkfifo(s.path, 0o600))
		s.pollFor(time.Minute)
		s.Refresh(AtOnce)
		s.want("", 2)
		assert.Equal(s.t, "the error is ErrNotRegular", errors.Is(s.failures[0], ErrNotRegular), true)
	})
}

// asAnotherUser is like inScene, for a user whom the kernel tells nothing about writers.
func asAnotherUser(t *testing.T, test func(s *scene)) {
	t.Helper()
	inScene(t, func(s *scene) {
		writersOf = func(string) writers { return unknownWriters }
		defer func() { writersOf = askForWriters }()
		test(s)
	})
}

func TestEmptiedFileWaitsForAnUnseenWriter(t *testing.T) {
	asAnotherUser(t, func(s *scene) {
		s.write("")
		s.pollFor(emptyFor - PollEvery)
		s.want("", 1)
		s.write("new")
		s.pollFor(settleFor)
		s.want("new", 1)

		s.write("")
		s.pollFor(emptyFor)
		s.want("new,", 2)
	})
}

func TestRereadWaitsForAnUnseenWriter(t *testing.T) {
	asAnotherUser(t, func(s *scene) {
		s.write("ha")
		s.Refresh(AtOnce)
		s.want("", 0)
		s.write("half and half")
		s.pollFor(settleFor)
		s.want("half and half", 0)

		s.replace("renamed")
		s.Refresh(AtOnce)
		s.want("half and half,renamed", 0)
	})
}
