package sandbox

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// This file covers each outside named pipe with one of the stage's own. The stage passes
// on what is written outside, and nothing goes the other way.

const (
	pipeFolder = "/dev/pipes"
	// maxReadablePipes bounds the stage's threads, since each pipe keeps one waiting.
	maxReadablePipes = 256
)

func coverPipes(paths []string) error {
	for i, path := range paths {
		if err := coverPipe(path, i); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func coverPipe(path string, number int) error {
	pipe, err := openPath(path)
	if err != nil {
		return nil //nolint:nilerr // It is hidden, or has gone since the plan was made.
	}
	outside := os.NewFile(uintptr(pipe), path)
	if info, err := outside.Stat(); err != nil || info.Mode().Type() != os.ModeNamedPipe {
		outside.Close()
		return err
	}
	cover := pipeFolder + "/" + strconv.Itoa(number)
	if number >= maxReadablePipes || unix.Access(descriptorPath(pipe), unix.R_OK) != nil {
		defer outside.Close()
		return mountPipe(cover, 0, pipe)
	}
	if err := mountPipe(cover, 0o400, pipe); err != nil {
		return err
	}
	go func() {
		defer outside.Close()
		for feed(cover, descriptorPath(pipe)) == nil {
			continue
		}
	}()
	return nil
}

// mountPipe makes a named pipe, and mounts it over the file that target has open.
func mountPipe(path string, mode uint32, target int) error {
	if err := os.MkdirAll(pipeFolder, 0o755); err != nil {
		return err
	}
	if err := unix.Mkfifo(path, mode); err != nil {
		return err
	}
	tree, err := cloneTree(path, noSuidOrDevices|readOnly)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// feed waits for a reader of cover, and gives it all that one writer sends to outside.
func feed(cover, outside string) error {
	to, err := os.OpenFile(cover, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	from, err := os.Open(outside)
	if err != nil {
		return err
	}
	_, _ = io.Copy(to, from) // The reader may leave early.
	from.Close()
	return closeAndAwaitReader(to)
}

// closeAndAwaitReader returns once the reader of a pipe has gone. If the pipe were opened
// for writing again before then, that reader might never see its end.
func closeAndAwaitReader(pipe *os.File) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	if _, err := unix.InotifyAddWatch(fd, pipe.Name(), unix.IN_CLOSE_NOWRITE); err != nil {
		return err
	}
	state := []unix.PollFd{{Fd: int32(pipe.Fd())}}
	if n, _ := unix.Poll(state, 0); n > 0 {
		return nil // It has gone already.
	}
	pipe.Close()
	_, err = events.Read(make([]byte, unix.SizeofInotifyEvent))
	return err
}
