package relay

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// bulkBytes in one read mark a flow for which splice is cheaper than copying.
const bulkBytes = 32 << 10

// A stream that has had no byte gives its goroutine up after between one and two quietAfters.
const quietAfter = 50 * time.Millisecond

// copy forwards until the source ends, which is no error, or until errQuiet. It holds a buffer or
// a pipe only while there are bytes in it, so that a quiet tunnel holds neither.
func (s *stream) copy() error {
	src, ok := s.src.(*net.TCPConn)
	if !ok {
		return s.copyPortably()
	}
	raw, err := src.SyscallConn()
	if err != nil {
		return err
	}
	_, canSplice := s.dst.(*net.TCPConn)
	var in readResult
	readOnce := in.read // Binding the method once saves an allocation for each read.
	wasBusy := false
	s.expectBytes()
	for {
		err := raw.Read(readOnce)
		if errors.Is(err, os.ErrDeadlineExceeded) && wasBusy {
			wasBusy = false
			s.expectBytes()
			continue
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return errQuiet
		}
		if err != nil {
			return err
		}
		wasBusy = true
		switch {
		case in.errno != 0:
			err = in.errno
		case in.n > 0 && in.pipe != nil:
			err = s.drain(in.pipe, in.n)
		case in.n > 0:
			err = s.forward(in.buf[:in.n])
		}
		in.release()
		if err != nil || in.n == 0 {
			return err
		}
		// A screen must see every byte, so nothing is spliced past it.
		in.bulk = in.n >= bulkBytes && canSplice && s.Screen == nil
	}
}

// expectBytes makes a read fail after quietAfter, if there is a Poller to wait instead.
// The deadline is not moved for each read, which would cost more than the Poller saves.
func (s *stream) expectBytes() {
	if s.relay != nil && s.relay.poller != nil {
		// This fails only on a closed connection, and then so does the read.
		_ = s.src.SetReadDeadline(time.Now().Add(quietAfter))
	}
}

// A readResult is what one read brought in, in either a buffer or a pipe.
type readResult struct {
	bulk  bool
	buf   *Buffer
	pipe  *pipe
	n     int
	errno syscall.Errno
}

// read reads without blocking, and reports false if there was nothing yet.
func (in *readResult) read(fd uintptr) bool {
	if in.bulk {
		in.pipe = getPipe()
	}
	if in.pipe != nil {
		in.n, in.errno = in.pipe.fill(fd)
		switch in.errno {
		case 0, syscall.EAGAIN:
			// Splicing stalls at urgent data, which only a read steps over.
		case syscall.ENOSYS, syscall.EPERM, syscall.EINVAL:
			// A sandbox may lack splice.
		default:
			// A socket reports its error once, and a read would now see a clean end.
			return true
		}
		if in.n > 0 {
			return true
		}
		in.release()
	}
	in.buf = GetBuffer()
	in.n, in.errno = read(fd, in.buf[:])
	if in.errno == syscall.EAGAIN {
		in.release()
		return false
	}
	return true
}

func (in *readResult) release() {
	if in.buf != nil {
		PutBuffer(in.buf)
	}
	if in.pipe != nil {
		putPipe(in.pipe)
	}
	in.buf = nil
	in.pipe = nil
}

// drain sends the n bytes that are in p.
func (s *stream) drain(p *pipe, n int) error {
	if err := s.take(n); err != nil {
		return err
	}
	raw, err := s.dst.(*net.TCPConn).SyscallConn()
	if err != nil {
		return errWrite
	}
	return s.deliver(func() error {
		var errno syscall.Errno
		err := raw.Write(func(fd uintptr) bool {
			errno = 0
			for p.held > 0 && errno == 0 {
				var sent int
				sent, errno = p.empty(fd)
				s.Counter.Add(int64(sent))
			}
			return errno != syscall.EAGAIN
		})
		if err == nil && errno != 0 {
			return errno
		}
		return err
	})
}
