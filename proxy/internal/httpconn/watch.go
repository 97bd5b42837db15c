package httpconn

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// watchAfter delays a watch, so that a tunnel that is set up quickly needs no goroutine for it.
const watchAfter = 10 * time.Millisecond

// WatchClient calls left if the client hangs up while the proxy is not reading from it. got is
// what it has sent beyond its request. stop ends the watch, and returns got with all that followed.
func WatchClient(socket net.Conn, got []byte, left func()) (stop func() []byte) {
	done := make(chan []byte, 1)
	timer := time.AfterFunc(watchAfter, func() {
		all, gone := readUntilGone(socket, got)
		if gone {
			left()
		}
		done <- all
	})
	return func() []byte {
		if timer.Stop() {
			return got
		}
		// Setting a deadline fails only on a closed connection, and then so does the read.
		_ = socket.SetReadDeadline(longAgo)
		all := <-done
		_ = socket.SetReadDeadline(time.Time{})
		return all
	}
}

func readUntilGone(socket net.Conn, got []byte) (all []byte, gone bool) {
	buf := make([]byte, 2048)
	for len(got) < maxHeadBytes {
		n, err := socket.Read(buf)
		got = append(got, buf[:n]...)
		if errors.Is(err, io.EOF) {
			// A client that has sent its part may half-close, and wait for the answer.
			return got, len(got) == 0
		}
		if err != nil {
			return got, !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return got, false
}
