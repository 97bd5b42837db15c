package audit

import (
	"fmt"
	"os"
	"sync"
)

// A File is a log file that can be rotated while it is in use.
type File struct {
	mu   sync.Mutex
	file *os.File
}

// OpenFile opens a log for appending, creating it with mode 0600.
func OpenFile(path string) (*File, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &File{file: file}, nil
}

func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Write(p)
}

// Reopen opens the path again. If that fails, the old file stays in use.
func (f *File) Reopen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := open(f.file.Name())
	if err == nil {
		f.file.Close()
		f.file = file
	}
	return err
}

// Close closes the file, once a write that is under way has ended.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Close()
}

func open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("audit log: %w", err)
	}
	if endsInsideLine(f) {
		if _, err := f.WriteString("\n"); err != nil {
			f.Close()
			return nil, fmt.Errorf("audit log: %w", err)
		}
	}
	return f, nil
}

// endsInsideLine detects what a crash or a full disk left, which would
// otherwise swallow the next record.
func endsInsideLine(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	r, err := os.Open(f.Name())
	if err != nil {
		return true // a blank line does no harm
	}
	defer r.Close()
	var last [1]byte
	_, err = r.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}
