package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// outputPipeBytes is the largest pipe that Linux gives a user by default.
const outputPipeBytes = 1 << 20

// An output is a file that the command may only add to. Given the file itself, it could
// open /dev/stdout and so erase or read what the file held. It gets a pipe instead.
type output struct {
	file        *os.File
	id          fileID
	descriptors []int // They share one pipe, which keeps their writes in order.
	copied      chan error
}

// pipeOutputs replaces each inherited descriptor that goes on from a file's past.
func pipeOutputs() ([]*output, error) {
	// The standard outputs are only written to, however they were opened.
	stdout, _ := idOf(unix.Stdout) // Go opens those that are closed.
	stderr, _ := idOf(unix.Stderr)
	var outputs []*output
	err := eachInherited(func(fd int, stat *unix.Stat_t) error {
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0) // It does not fail for an open file.
		if stat.Mode&unix.S_IFMT != unix.S_IFREG || !addsToFile(fd, flags) {
			return nil
		}
		// The command may need to read any other, or to lock an empty one. A pipe allows neither.
		id := fileID{stat.Dev, stat.Ino}
		if id != stdout && id != stderr && (flags&unix.O_ACCMODE != unix.O_WRONLY || stat.Size == 0) {
			return nil
		}
		i := slices.IndexFunc(outputs, func(o *output) bool { return o.id == id })
		if i >= 0 {
			outputs[i].descriptors = append(outputs[i].descriptors, fd)
			return unix.Dup3(outputs[i].descriptors[0], fd, 0)
		}
		o, err := pipeOutput(fd, id)
		outputs = append(outputs, o)
		return err
	})
	return outputs, err
}

// addsToFile reports whether a descriptor appends, or writes after what was written before.
func addsToFile(fd, flags int) bool {
	offset, _ := unix.Seek(fd, 0, io.SeekCurrent) // It does not fail for an ordinary file.
	return flags&unix.O_ACCMODE != unix.O_RDONLY && (flags&unix.O_APPEND != 0 || offset > 0)
}

func pipeOutput(fd int, id fileID) (*output, error) {
	kept, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// os.Pipe would give the command a descriptor that does not block.
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(ends[1])
	// A full pipe splits a long write. If this fails, the pipe is only full sooner.
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, outputPipeBytes)
	o := &output{
		file:        os.NewFile(uintptr(kept), fmt.Sprint("descriptor ", fd)),
		id:          id,
		descriptors: []int{fd},
		copied:      make(chan error, 1),
	}
	go o.copyFrom(os.NewFile(uintptr(ends[0]), "pipe"))
	return o, unix.Dup3(ends[1], fd, 0)
}

// copyFrom closes the pipe at a failure, so that the command's next write fails too.
func (o *output) copyFrom(pipe *os.File) {
	defer pipe.Close()
	// Each read empties the pipe, and so ends where a write did. Another program's output could
	// otherwise land inside a line. The wrappers keep CopyBuffer from choosing its own buffer.
	_, err := io.CopyBuffer(struct{ io.Writer }{o.file}, struct{ io.Reader }{pipe}, make([]byte, outputPipeBytes))
	o.copied <- err
}

// finish gives the stage its descriptors back, and waits until the other writers have gone
// and the file has all that they wrote.
func (o *output) finish() error {
	var restoring error
	for _, fd := range o.descriptors {
		restoring = errors.Join(restoring, unix.Dup3(int(o.file.Fd()), fd, 0))
	}
	if restoring != nil {
		return restoring
	}
	if err := <-o.copied; err != nil {
		return hint.Add(fmt.Errorf("some of the command's output is lost: %w", err),
			"make room for that file")
	}
	return nil
}
