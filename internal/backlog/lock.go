package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
)

const lockTimeout = time.Minute

// A folderLock is the right to replace a backlog. It is held on the folder, so it
// survives the rename, leaves no file behind and ends with the process.
type folderLock struct {
	folder     *os.Root
	dir        *os.File // the folder again, which is what is locked
	file, temp string   // names in the folder
}

// lockFolder waits for other runs on the same backlog.
func lockFolder(name string) (*folderLock, error) {
	folder, file, err := safepath.OpenParent(name)
	if err != nil {
		return nil, err
	}
	dir, err := folder.Open(".")
	if err != nil {
		folder.Close()
		return nil, err
	}
	l := &folderLock{folder: folder, dir: dir, file: file, temp: "." + file + ".build-backlog.tmp"}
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
		l.release()
		return nil, fmt.Errorf("%s: cannot lock the folder: %w", name, err)
	}
	_ = folder.Remove(l.temp) // A run that was killed may have left it.
	return l, nil
}

// release lets the next run go on.
func (l *folderLock) release() {
	l.dir.Close()
	l.folder.Close()
}

// replace swaps f's text for data in one step, or changes nothing.
func (l *folderLock) replace(f *File, data []byte) error {
	// Dying in the next few milliseconds would leave the temporary file in the repository.
	held := make(chan os.Signal, 1)
	signal.Notify(held, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(held)
	defer func() { _ = l.folder.Remove(l.temp) }() // After the rename it is gone.
	err := l.writeTemp(data)
	if err == nil {
		err = l.wantContent(l.temp, data, "the new text did not read back as written")
	}
	if err == nil { // An editor takes no lock.
		err = l.wantContent(l.file, f.data, "another program changed it during this run")
	}
	if err == nil {
		err = l.folder.Rename(l.temp, l.file)
	}
	if err != nil {
		return fmt.Errorf("%s: nothing was added: %w", f.name, err)
	}
	_ = l.dir.Sync() // Not every file system can, and either version is whole.
	return nil
}

func (l *folderLock) writeTemp(data []byte) error {
	info, err := l.folder.Stat(l.file)
	if err != nil {
		return err
	}
	temp, err := l.folder.OpenFile(l.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && temp.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = temp.Chown(-1, int(stat.Gid)) // Only root may give a file away.
	}
	if _, err := temp.Write(data); err != nil {
		temp.Close()
		return err
	}
	return errors.Join(temp.Chmod(info.Mode()&^fs.ModeType), temp.Sync(), temp.Close())
}

func (l *folderLock) wantContent(name string, want []byte, otherwise string) error {
	got, err := l.folder.ReadFile(name)
	if err == nil && !bytes.Equal(got, want) {
		return errors.New(otherwise)
	}
	return err
}
