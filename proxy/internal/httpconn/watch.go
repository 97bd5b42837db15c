package httpconn

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// watchAfter delays a Watch, so that a tunnel that is set up quickly needs no goroutine for it.
const watchAfter = 10 * time.Millisecond

// A Watch notices a client that leaves while the proxy is not reading from it.
type Watch struct {
	socket net.Conn
	timer  *time.Timer
	done   chan struct{}
	got    []byte
}

// WatchClient calls left if the client hangs up before Stop. got is what the client
// has sent beyond its request.
func WatchClient(socket net.Conn, got []byte, left func()) *Watch {
	w := &Watch{socket: socket, got: got, done: make(chan struct{})}
	w.timer = time.AfterFunc(watchAfter, func() {
		defer close(w.done)
		if w.readUntilGone() {
			left()
		}
	})
	return w
}

func (w *Watch) readUntilGone() (gone bool) {
	buf := make([]byte, 2048)
	for len(w.got) < maxHeadBytes {
		n, err := w.socket.Read(buf)
		w.got = append(w.got, buf[:n]...)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return false
		case errors.Is(err, io.EOF):
			// A client that has sent its part may half-close, and wait for the answer.
			return len(w.got) == 0
		case err != nil:
			return true
		}
	}
	return false
}

// Stop ends the watch, and returns all that the client has sent beyond its request.
func (w *Watch) Stop() []byte {
	if !w.timer.Stop() {
		// Setting a deadline fails only on a closed connection, and then so does the read.
		_ = w.socket.SetReadDeadline(longAgo)
		<-w.done
		_ = w.socket.SetReadDeadline(time.Time{})
	}
	return w.got
}
