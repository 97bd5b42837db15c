package proxy

import (
	"net"
	"syscall"
)

// bulkBytes in one read mark a flow for which splice is cheaper than copying.
const bulkBytes = 32 << 10

// copy forwards until the source ends, which is no error. It holds a buffer or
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
	var in intake
	for take := in.take; ; {
		if err := raw.Read(take); err != nil {
			return err
		}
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
		in.bulk = in.n >= bulkBytes && canSplice && s.filter == nil // a filter must see every byte
	}
}

// An intake is what one read brought in, in either a buffer or a pipe.
type intake struct {
	bulk  bool
	buf   *buffer
	pipe  *pipe
	n     int
	errno syscall.Errno
}

// take reads without blocking, and reports false if there was nothing yet.
func (in *intake) take(fd uintptr) bool {
	if in.bulk {
		in.pipe = getPipe()
	}
	if in.pipe != nil {
		in.n, in.errno = in.pipe.fill(fd)
		switch in.errno {
		case 0, syscall.EAGAIN: // splice stalls at urgent data, which only a read steps over
		case syscall.ENOSYS, syscall.EPERM, syscall.EINVAL: // a sandbox may lack splice
		default:
			return true // a socket reports its error once, and a read would now see a clean end
		}
		if in.n > 0 {
			return true
		}
		in.release()
	}
	in.buf = getBuffer()
	if in.n, in.errno = read(fd, in.buf[:]); in.errno == syscall.EAGAIN {
		in.release()
		return false
	}
	return true
}

func (in *intake) release() {
	if in.buf != nil {
		putBuffer(in.buf)
	}
	if in.pipe != nil {
		putPipe(in.pipe)
	}
	in.buf, in.pipe = nil, nil
}

// drain sends the n bytes that are in p.
func (s *stream) drain(p *pipe, n int) error {
	if !s.afford(n) {
		return errUploadLimit
	}
	raw, err := s.dst.(*net.TCPConn).SyscallConn()
	if err != nil {
		return errWrite
	}
	err = raw.Write(func(fd uintptr) bool {
		for p.held > 0 {
			sent, errno := p.empty(fd)
			if errno != 0 {
				return errno != syscall.EAGAIN
			}
			s.count.Add(int64(sent))
		}
		return true
	})
	if err != nil || p.held > 0 {
		return errWrite
	}
	return nil
}
