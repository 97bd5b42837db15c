package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const lockTimeout = time.Minute

// A Lock is the right to replace a backlog. It is held on the folder, so it
// survives the rename, leaves no file behind and ends with the process.
type Lock struct {
	dir        *os.File
	path, temp string
}

// Acquire waits for other runs on the same backlog.
func Acquire(name string) (*Lock, error) {
	path, err := filepath.EvalSymlinks(name) // a rename would replace the link itself
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if time.Since(start) > lockTimeout {
			err = fmt.Errorf("another run has held it for %s", lockTimeout)
			break
		}
	}
	if err != nil {
		dir.Close()
		return nil, fmt.Errorf("%s: cannot lock the folder: %w", name, err)
	}
	l := &Lock{dir, path, filepath.Join(dir.Name(), "."+filepath.Base(path)+".build-backlog.tmp")}
	os.Remove(l.temp) // left by a run that was killed
	return l, nil
}

// Release lets the next run go on.
func (l *Lock) Release() { l.dir.Close() }

// Replace swaps f's text for data in one step, or changes nothing.
func (l *Lock) Replace(f *File, data []byte) error {
	defer os.Remove(l.temp)
	err := l.writeTemp(data)
	if err == nil {
		err = wantContent(l.temp, data, "the new text did not read back as written")
	}
	if err == nil { // an editor takes no lock
		err = wantContent(l.path, f.data, "another program changed it during this run")
	}
	if err == nil {
		err = os.Rename(l.temp, l.path)
	}
	if err != nil {
		return fmt.Errorf("%s: nothing was added: %w", f.name, err)
	}
	_ = l.dir.Sync() // not every file system can, and either version is whole
	return nil
}

func (l *Lock) writeTemp(data []byte) error {
	info, err := os.Stat(l.path)
	if err != nil {
		return err
	}
	temp, err := os.OpenFile(l.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && temp.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = temp.Chown(-1, int(stat.Gid)) // only root may give a file away
	}
	if _, err := temp.Write(data); err != nil {
		temp.Close()
		return err
	}
	return errors.Join(temp.Chmod(info.Mode()&^fs.ModeType), temp.Sync(), temp.Close())
}

func wantContent(path string, want []byte, otherwise string) error {
	got, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(got, want) {
		return errors.New(otherwise)
	}
	return err
}
