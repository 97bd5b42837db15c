package httpconn

import (
	"bufio"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

const (
	// lingerSilence is how long a client may pause before it counts as having stopped.
	lingerSilence = 500 * time.Millisecond
	// maxUnreadBytes bounds what is taken from a client after a head that cannot be read.
	maxUnreadBytes = 1 << 20
)

var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// A Conn is a client's HTTP/1 connection.
type Conn struct {
	net.Conn
	server   *Server
	handler  Handler
	listener *Listener // nil inside a tunnel

	source source
	reader *bufio.Reader // reads from source
	// nextByte is closed when the wait for the byte behind a request is over. It is nil
	// unless a goroutine has been waiting for that byte.
	nextByte chan struct{}

	mu           sync.Mutex
	awaitedSince time.Time // zero while a request is being handled
	idle         bool      // It has had a request, and no byte of the next one.
}

// serve is the whole life of a connection, unless a handler takes it over.
func (c *Conn) serve() {
	growStack(0)
	c.source.Reader = c.Conn
	c.reader = readers.Get().(*bufio.Reader)
	c.reader.Reset(&c.source)
	for {
		r, unread := c.readRequest()
		if r == nil {
			c.refuse(unread)
			break
		}
		w := c.respondTo(r)
		if w.takenOver {
			return
		}
		if w.closes || !c.awaitRequest() {
			break
		}
	}
	c.Close()
}

// growStack grows a new goroutine's stack to 16 KiB in one step, while it holds few frames.
// Doubling it again and again deep in a call copies them all each time. Without this, a
// tunnel takes about 12% more CPU in proxybench's connect workload. Pass 0.
//
//go:noinline
func growStack(i int) byte {
	if i == 0 {
		return 0 // Entering the function has grown the stack.
	}
	var frame [9 << 10]byte
	return frame[i]
}

// respondTo has the Handler answer r, and returns the response once it has ended.
func (c *Conn) respondTo(r *http.Request) *response {
	c.StopWaiting()
	// The last answer's write deadline goes too, since this one or its tunnel may last for hours.
	_ = c.SetDeadline(time.Time{}) // If the connection is closed, the next read fails too.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r = r.WithContext(ctx)
	w := newResponse(c, r, cancel)
	r.Body = w.body

	// The handler of a CONNECT reads what follows it, so nothing else may.
	if r.ContentLength == 0 && r.Method != http.MethodConnect {
		c.watchForHangUp(cancel)
	}
	returned := c.server.handle(c.handler, w, r)
	if w.takenOver {
		if !returned {
			c.Close()
		}
		return w
	}
	w.finish(returned)
	if !w.body.ended.Load() {
		c.linger(math.MaxInt64)
	}
	return w
}

// watchForHangUp calls left if the client hangs up before it sends another request.
// It must not be called before the current request has been read to its end.
func (c *Conn) watchForHangUp(left func()) {
	done := make(chan struct{})
	c.nextByte = done
	go func() {
		defer close(done)
		if _, err := c.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			left()
		}
	}()
}

// awaitWatch returns once no other goroutine is reading, at the latest by the read deadline.
func (c *Conn) awaitWatch() {
	if c.nextByte != nil {
		<-c.nextByte
		c.nextByte = nil
	}
}

// awaitRequest reports whether another request has begun to arrive.
func (c *Conn) awaitRequest() bool {
	deadline := time.Time{} // Inside a tunnel, an idle connection ends with its tunnel.
	if c.listener != nil {
		deadline = time.Now().Add(c.server.timeout)
	}
	_ = c.SetDeadline(deadline) // If the connection is closed, the next read fails too.
	c.setWaiting(time.Now(), true)
	if c.server.draining.Load() {
		return false
	}
	c.awaitWatch()
	_, err := c.reader.Peek(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = false
	return err == nil
}

// StopWaiting keeps the connection from being closed to make room for others.
func (c *Conn) StopWaiting() { c.setWaiting(time.Time{}, false) }

func (c *Conn) setWaiting(since time.Time, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitedSince = since
	c.idle = idle
}

// hasWaited reports whether the connection has been without a request for d.
func (c *Conn) hasWaited(d time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.awaitedSince.IsZero() && time.Since(c.awaitedSince) >= d
}

// endIfIdle makes a connection that is between requests stop waiting for another.
func (c *Conn) endIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle {
		_ = c.SetReadDeadline(longAgo) // If the connection is closed, its read has ended too.
	}
}

// refuse tells the Handler of a request that could not be read, if there is one.
func (c *Conn) refuse(unread *Unread) {
	if unread == nil {
		return
	}
	c.StopWaiting()
	if answer := c.handler.ServeUnread(*unread); answer != nil {
		c.WriteLast(answer)
		c.linger(maxUnreadBytes)
	}
}

// WriteLast sends a final answer. A client that has left needs none, so errors are ignored.
func (c *Conn) WriteLast(answer []byte) {
	_ = c.SetWriteDeadline(time.Now().Add(c.server.timeout))
	_, _ = c.Write(answer)
}

// linger discards up to limit bytes that the client is still sending, until it closes or
// pauses, and at the latest until the timeout. A close with bytes unread sends a reset,
// which can cost the client the response (RFC 9112, section 9.6).
func (c *Conn) linger(limit int64) {
	_ = c.CloseWrite() // If the client has left, the read fails too.
	buf := make([]byte, 16<<10)
	end := time.Now().Add(c.server.timeout)
	for time.Now().Before(end) {
		_ = c.SetReadDeadline(time.Now().Add(lingerSilence))
		n, err := c.Read(buf)
		if err != nil {
			return
		}
		limit -= int64(n)
		if limit <= 0 {
			time.Sleep(lingerSilence) // The client gets this long to read the response.
			return
		}
	}
}

// Close closes the connection, and makes room for another.
func (c *Conn) Close() error {
	if c.listener != nil {
		c.listener.forget(c)
	}
	return c.Conn.Close()
}

// CloseWrite half-closes the connection, if its socket can.
func (c *Conn) CloseWrite() error { return relay.CloseWrite(c.Conn) }
