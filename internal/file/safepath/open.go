package safepath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// pipePatience is how long the other end of a named pipe has to appear.
const pipePatience = 2 * time.Second

var (
	// ErrHardLink says that writing a file would also change it under another name.
	ErrHardLink = hint.New("it has another hard link, which a command could have made",
		"remove it, or replace it with a copy of itself")
	errLonelyPipe = hint.New("it is a named pipe with nothing at its other end",
		"remove it or, if you made it, start the other program first")
	errReplaced = errors.New("it was replaced while it was being opened")
)

// Open is [os.Open] with the checks of [OpenFile].
func Open(path string) (*os.File, error) { return OpenFile(path, os.O_RDONLY, 0) }

// OpenFile is [os.OpenFile], but refuses what a command could have planted: a symbolic link in
// any part of the path, a hard link that is to be written, and a pipe that would block for good.
func OpenFile(path string, flag int, perm fs.FileMode) (*os.File, error) {
	r, err := followTrusted(path)
	if err != nil {
		return nil, err
	}
	return r.OpenFile(flag, perm)
}

// ReadDir is [os.ReadDir], but refuses a link that a command could have planted.
func ReadDir(path string) ([]os.DirEntry, error) {
	folder, err := OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// OpenParent returns the folder that holds the file at path, and the file's name there.
// Work in that folder stays in it, whatever later happens to the path.
func OpenParent(path string) (*os.Root, string, error) {
	r, err := followTrusted(path)
	if err != nil {
		return nil, "", err
	}
	name := filepath.Base(r.rest)
	r.rest = filepath.Dir(r.rest)
	folder, err := r.OpenFile(os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, "", err
	}
	defer folder.Close()
	// A Root can be opened only by name, so it is compared with the folder that passed.
	root, err := os.OpenRoot(r.start + "/" + r.rest)
	if err != nil {
		return nil, "", err
	}
	want, _ := folder.Stat() // SameFile is false if either is missing.
	got, _ := root.Stat(".")
	if !os.SameFile(want, got) {
		root.Close()
		return nil, "", &fs.PathError{Op: "open", Path: path, Err: errReplaced}
	}
	return root, name, nil
}

// MkdirAll is [os.MkdirAll], but refuses a link that a command could have planted.
func MkdirAll(path string, perm fs.FileMode) error {
	r, err := followTrusted(path)
	if err != nil {
		return err
	}
	folder, err := openFolder(r.start, r.rest, perm)
	if err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return unix.Close(folder)
}

func followTrusted(path string) (Resolution, error) {
	r, err := Resolve(path)
	if err != nil {
		return Resolution{}, err
	}
	if planted := r.Planted(); planted != nil {
		return Resolution{}, &fs.PathError{Op: "open", Path: path, Err: planted}
	}
	return r, nil
}

// OpenFile opens the file that was resolved. It follows no link, so one that has appeared since
// the path was checked is an error.
func (r Resolution) OpenFile(flag int, perm fs.FileMode) (*os.File, error) {
	if r.rest == "." && isProcessLink(r.start) {
		// What a stream such as /dev/stdout already holds is not this program's to erase.
		if flag&os.O_TRUNC != 0 {
			flag = flag&^os.O_TRUNC | os.O_APPEND
		}
		return os.OpenFile(r.start, flag, perm)
	}
	fd, err := r.open(flag|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, uint32(perm))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: r.Given, Err: err}
	}
	return os.NewFile(uintptr(fd), r.Given), nil
}

func (r Resolution) open(flag int, perm uint32) (int, error) {
	folder, err := openFolder(r.start, filepath.Dir(r.rest), 0)
	if err != nil {
		return -1, err
	}
	name := filepath.Base(r.rest)
	var stat unix.Stat_t
	err = unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO {
		return r.openPipe(folder, name, flag&^unix.O_TRUNC, perm)
	}
	defer unix.Close(folder)

	// The file is emptied only once it has passed, and a pipe may have taken its place.
	fd, err := openAt(folder, name, flag&^unix.O_TRUNC|unix.O_NONBLOCK, perm)
	if err != nil {
		return -1, err
	}
	if err := admit(fd, flag, unix.S_IFREG, unix.S_IFDIR, unix.S_IFCHR, unix.S_IFBLK); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// admit checks that an open file is of one of some kinds and safe to use as flag says, and
// then applies the flags that were held back.
func admit(fd, flag int, kinds ...uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	kind := uint32(stat.Mode) & unix.S_IFMT //nolint:unconvert // It is narrower on macOS.
	if !slices.Contains(kinds, kind) {
		return errReplaced
	}
	if kind == unix.S_IFREG && flag&unix.O_ACCMODE != unix.O_RDONLY && stat.Nlink > 1 {
		return ErrHardLink
	}
	if kind == unix.S_IFREG && flag&unix.O_TRUNC != 0 {
		if err := unix.Ftruncate(fd, 0); err != nil {
			return err
		}
	}
	return unix.SetNonblock(fd, flag&unix.O_NONBLOCK != 0)
}

// openPipe waits for the other end of a named pipe, and closes folder. A pipe that a command
// left has no other end, since no process outlives its run.
func (r Resolution) openPipe(folder int, name string, flag int, perm uint32) (int, error) {
	var expired <-chan time.Time
	if !isTrusted(r.Real) {
		expired = time.After(pipePatience)
	}
	type result struct {
		fd  int
		err error
	}
	opened := make(chan result)
	abandoned := make(chan struct{})
	go func() {
		defer unix.Close(folder)
		fd, err := openAt(folder, name, flag, perm)
		select {
		case opened <- result{fd, err}:
		case <-abandoned:
			unix.Close(fd)
		}
	}()
	select {
	case <-expired:
		close(abandoned)
		return -1, errLonelyPipe
	case got := <-opened:
		if got.err != nil {
			return -1, got.err
		}
		if err := admit(got.fd, flag, unix.S_IFIFO); err != nil {
			unix.Close(got.fd)
			return -1, err
		}
		return got.fd, nil
	}
}

// openFolder goes from start to rest without following a link. Unless perm is 0, it makes the
// folders that are missing. openat2 would be one call, but systemd's RestrictSUIDSGID forbids it.
func openFolder(start, rest string, perm fs.FileMode) (int, error) {
	const flag = searchOnly | unix.O_DIRECTORY | unix.O_CLOEXEC
	folder, err := openAt(unix.AT_FDCWD, start, flag, 0)
	if err != nil {
		return -1, err
	}
	for name := range strings.SplitSeq(rest, "/") {
		next, err := openAt(folder, name, flag|unix.O_NOFOLLOW, 0)
		if perm != 0 && errors.Is(err, unix.ENOENT) {
			err = unix.Mkdirat(folder, name, uint32(perm))
			if err == nil || errors.Is(err, unix.EEXIST) {
				next, err = openAt(folder, name, flag|unix.O_NOFOLLOW, 0)
			}
		}
		unix.Close(folder)
		if err != nil {
			return -1, err
		}
		folder = next
	}
	return folder, nil
}

func openAt(folder int, name string, flag int, perm uint32) (int, error) {
	for {
		fd, err := unix.Openat(folder, name, flag, perm)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}
