package audit

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

const appendFlags = os.O_WRONLY | os.O_APPEND | os.O_CREATE

// A File is a log file that can be rotated while it is in use.
type File struct {
	path     string
	warnings chan error // for [File.Follow] to report

	mu       sync.Mutex
	file     *os.File
	realPath string // without symbolic links; empty for a pipe or a device
	failure  string // the last failure to restore the path that was reported
}

// OpenFile opens a log for appending, creating it with mode 0600.
func OpenFile(path string) (*File, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &File{
		path:     path,
		warnings: make(chan error, maxWarnings),
		file:     file,
		realPath: realPath(file),
	}, nil
}

// Write appends p. If the file was deleted, it writes to a new one or fails.
func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.realPath != "" && isDeleted(f.file) {
		if err := f.restore(); err != nil {
			return 0, fmt.Errorf("%s was deleted: %w", f.path, err)
		}
	}
	return f.file.Write(p)
}

// Reopen opens the path again. If that fails, the old file stays in use.
func (f *File) Reopen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := open(f.path)
	if err != nil {
		return err
	}
	f.use(file)
	f.realPath = realPath(file)
	return nil
}

func (f *File) use(file *os.File) {
	f.file.Close()
	f.file = file
	f.failure = ""
}

// Close closes the file, once a write that is under way has ended.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Close()
}

func open(path string) (*os.File, error) {
	f, err := safepath.OpenFile(path, appendFlags, 0o600)
	if err != nil {
		return nil, fmt.Errorf("audit log: %w", err)
	}
	if err := endLine(f); err != nil {
		f.Close()
		return nil, fmt.Errorf("audit log: %w", err)
	}
	return f, nil
}

func endLine(f *os.File) error {
	if !endsInsideLine(f) {
		return nil
	}
	_, err := f.WriteString("\n")
	return err
}

// endsInsideLine detects what a crash or a full disk left, which would
// otherwise swallow the next record.
func endsInsideLine(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	r, err := safepath.OpenFile(f.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may be a pipe by now.
	if err != nil {
		return true // a blank line does no harm
	}
	defer r.Close()
	var last [1]byte
	_, err = r.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}
