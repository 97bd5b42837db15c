package relay

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// flushLimit is how long a reset is held back for the bytes that came before it.
const flushLimit = 10 * time.Second

// A layered connection is TLS over another.
type layered interface{ NetConn() net.Conn }

// beneath returns the connection that carries conn's TLS, or conn if it has none.
func beneath(conn net.Conn) net.Conn {
	if secure, ok := conn.(layered); ok {
		return secure.NetConn()
	}
	return conn
}

// CloseWrite half-closes a connection that can do so.
func CloseWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// KeepAlive makes TCP find a dead peer, and keeps NAT entries alive. It takes
// four system calls, so callers skip it for the connections that end quickly.
func KeepAlive(conn net.Conn) {
	if tcp, ok := beneath(conn).(*net.TCPConn); ok {
		// This fails only once the connection is closed.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true})
	}
}

// isDisconnected reports whether conn's socket has lost its peer, so that no write can block.
func isDisconnected(conn net.Conn) bool {
	return askSocket(conn, func(fd int) bool { return !hasPeer(fd) })
}

func hasPeer(fd int) bool {
	_, err := syscall.Getpeername(fd)
	return err == nil
}

// flush waits until the peer has all that was written to conn, since a reset discards the rest.
func flush(conn net.Conn) {
	isSending := func(fd int) bool { return hasUnsent(fd) && hasPeer(fd) }
	giveUp := time.Now().Add(flushLimit)
	pause := time.Millisecond
	for askSocket(conn, isSending) && time.Now().Before(giveUp) {
		time.Sleep(pause)
		pause = min(2*pause, 50*time.Millisecond)
	}
}

// resetOnClose makes Close send a reset in place of a clean end.
func resetOnClose(conn net.Conn) {
	if tcp, ok := beneath(conn).(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0) // This fails only once the connection is closed.
	}
}

// HasQueue reports whether a connection or a packet is waiting to be taken from socket.
func HasQueue(socket syscall.Conn) bool {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	watched := []unix.PollFd{{Events: unix.POLLIN}}
	_ = raw.Control(func(fd uintptr) { // A closed socket has no queue.
		watched[0].Fd = int32(fd)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll(watched, 0)
		}
	})
	return watched[0].Revents&unix.POLLIN != 0
}

// askSocket puts a question to conn's socket. The answer is false if that is closed, or if there is none.
func askSocket(conn net.Conn, question func(fd int) bool) (answer bool) {
	socket, ok := beneath(conn).(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) { answer = question(int(fd)) })
	return answer && err == nil
}
