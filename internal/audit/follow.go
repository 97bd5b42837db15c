package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const (
	followEvery = 500 * time.Millisecond
	maxWarnings = 8
)

// Follow opens the log's path again whenever the file is moved or deleted, and
// tells say. No write waits for say. The function that it returns ends this,
// once every message is out.
func (f *File) Follow(say safetext.Printer) (stop func()) {
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(followEvery)
		defer tick.Stop()
		for last := false; !last; {
			select {
			case <-tick.C:
			case <-stopping:
				last = true
			}
			f.mu.Lock()
			_ = f.restore() // A failure is among the warnings.
			f.mu.Unlock()
			for len(f.warnings) > 0 {
				say("%w", <-f.warnings)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// restore opens the path again if it no longer leads to the file in use. The
// caller holds f.mu.
func (f *File) restore() error {
	if f.realPath == "" {
		return nil
	}
	inUse, err := f.file.Stat()
	if err != nil {
		return err
	}
	if leadsTo(f.path, inUse) || leadsTo(f.realPath, inUse) {
		return nil
	}
	what := "warning: the audit log " + f.path + " was moved"
	if links(inUse) == 0 {
		what = "warning: the audit log " + f.path + " was deleted"
	}
	file, err := openWithoutLinks(f.realPath)
	if err != nil {
		warning := fmt.Errorf("%s, and cannot be opened again: %w", what, err)
		if warning.Error() != f.failure {
			f.failure = warning.Error()
			f.warn(warning)
		}
		return err
	}
	f.use(file)
	f.warn(errors.New(what + "; new records go to a new file at that path"))
	return nil
}

func (f *File) warn(warning error) {
	select {
	case f.warnings <- warning:
	default: // Nobody is reading, and the log must not wait.
	}
}

// openWithoutLinks opens only an ordinary file. The agent may be the one who
// removed the log, and a link of its own must not lead records into another file.
func openWithoutLinks(path string) (*os.File, error) {
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if folder != filepath.Dir(path) {
		return nil, errors.New("its folder is now behind a link")
	}
	file, err := os.OpenFile(path, appendFlags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || links(info) > 1) {
		err = errors.New("a link, pipe or device has taken its place")
	}
	if err == nil {
		err = endLine(file)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// realPath returns where an ordinary file is, and "" for anything else.
func realPath(file *os.File) string {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path, err := filepath.EvalSymlinks(file.Name())
	if err != nil {
		return ""
	}
	return path
}

func leadsTo(path string, file os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

func isDeleted(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && links(info) == 0
}

func links(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }
