package origin

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// writeGrace is how long the end of an upload may lag behind the end of its answer.
const writeGrace = 50 * time.Millisecond

// An http1Conn carries one request at a time. http.Transport would not do: it sends
// a POST again if that has an Idempotency-Key, cannot send every path as it is, and
// hides the Connection header and the spelling of names.
type http1Conn struct {
	socket *pooledSocket
	secure *tls.Conn
	source headRecorder
	reader *bufio.Reader

	// These fields say who else may use the connection.
	key       cacheKey
	private   bool // It has carried a login of its own, or a request that is not safe.
	fromCache bool // Its last request came through another pool.

	// These fields are set while the connection is idle, or has just been.
	idleUntil time.Time // The origin may close it after this.
	expiry    *time.Timer
	firstByte chan error // It gets the result of waiting for the next byte.
}

func newHTTP1Conn(key cacheKey, socket *pooledSocket, secure *tls.Conn) *http1Conn {
	c := &http1Conn{key: key, socket: socket, secure: secure, source: headRecorder{Reader: secure}}
	c.reader = bufio.NewReader(&c.source)
	return c
}

func (c *http1Conn) address() netip.AddrPort { return c.socket.addr }

func (c *http1Conn) release() { c.socket.Close() }

func (c *http1Conn) roundTrip(ctx context.Context, call *Call) (*Response, error) {
	stopWatching := context.AfterFunc(ctx, c.release)
	sender := &sender{conn: c, call: call}
	resp, err := c.exchange(call, sender)
	sender.setBodyWanted(false)
	if err == nil && c.fromCache && resp.StatusCode == http.StatusRequestTimeout {
		// Some origins send this as they close an idle connection.
		err = staleError{errors.New("the origin timed the connection out")}
	}
	if err != nil {
		stopWatching()
		c.release()
		return nil, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = upgraded{c}
		return resp, nil
	}
	c.fromCache = false
	if !call.isSafe() || usesConnectionAuth(call.Header, resp.Header) {
		c.private = true
	}
	resp.BodyStarted = resp.ContentLength > 0 && c.reader.Buffered() > 0
	resp.Body = &http1Body{
		Reader:   resp.Body,
		conn:     c,
		sender:   sender,
		unwatch:  sync.OnceValue(stopWatching),
		idleLife: idleLifeAfter(resp.Response),
		whole:    resp.Body == http.NoBody,
	}
	return resp, nil
}

// exchange starts to send the request, and reads heads until the final one.
func (c *http1Conn) exchange(call *Call, sender *sender) (*Response, error) {
	wasIdle := c.firstByte != nil
	err := sender.start()
	if err == nil && wasIdle {
		err = <-c.firstByte
	} else if err == nil {
		_, err = c.reader.Peek(1)
	}
	if err != nil {
		err = fmt.Errorf("the origin closed the connection without an answer: %w", err)
		if wasIdle {
			err = staleError{err}
		}
		return nil, err
	}

	room := maxResponseHeadBytes // It covers the 1xx heads too.
	for {
		resp, size, err := c.readHead(call.Method, room)
		if err != nil {
			return nil, fmt.Errorf("reading the origin's answer: %w", err)
		}
		if resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, nil
		}
		if resp.StatusCode < http.StatusContinue {
			return nil, errors.New("the origin's status is below 100")
		}
		room -= size
		call.interim(resp.StatusCode, resp.Header)
		if resp.StatusCode == http.StatusContinue {
			sender.setBodyWanted(true)
		}
	}
}

// putIdle puts the connection back in its pool for at most life.
func (c *http1Conn) putIdle(life time.Duration) {
	firstByte := make(chan error, 1)
	c.firstByte = firstByte
	p := c.socket.pool
	isThis := func(other *http1Conn) bool { return other == c }
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 && p.usage != nil {
		life = min(life, extraIdleConnLife)
	}
	p.idle = append(p.idle, c)
	c.expiry = time.AfterFunc(life, func() { p.closeIdle(isThis) })
	go func() {
		// Whatever comes while the connection is idle, even a byte, means that it is over.
		_, err := c.reader.Peek(1)
		p.closeIdle(isThis)
		firstByte <- err
	}()
}

// An http1Body gives its connection back to the pool when it is closed, if it can.
type http1Body struct {
	io.Reader
	conn     *http1Conn // nil once it is closed
	sender   *sender
	unwatch  func() bool   // It reports whether the request's end can no longer close the connection.
	idleLife time.Duration // zero if the connection is not to be used again
	whole    bool
}

func (b *http1Body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.whole = errors.Is(err, io.EOF)
	if b.whole {
		// A client may hang up as soon as it has these bytes, which need not cost the connection.
		b.unwatch()
	}
	return n, err
}

func (b *http1Body) Close() error {
	c := b.conn
	if c == nil {
		return nil
	}
	b.conn = nil
	reusable := b.unwatch() && b.whole && b.idleLife > 0 && c.reader.Buffered() == 0
	if reusable && b.sender.finishes(writeGrace) {
		c.idleUntil = time.Now().Add(b.idleLife)
		c.putIdle(b.idleLife)
	} else {
		c.release()
	}
	return nil
}

// An upgraded is a connection that has switched to another protocol.
type upgraded struct{ conn *http1Conn }

func (u upgraded) Read(p []byte) (int, error)  { return u.conn.reader.Read(p) }
func (u upgraded) Write(p []byte) (int, error) { return u.conn.secure.Write(p) }
func (u upgraded) CloseWrite() error           { return u.conn.secure.CloseWrite() }
func (u upgraded) Close() error                { return u.conn.socket.Close() }
