package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

const (
	// An origin soon drops a connection on which nothing was said.
	predialedConnLife = 2 * time.Second
	idleConnLife      = 90 * time.Second
	// A connection beyond a tunnel's first holds a slot, so it is not kept idle for long.
	extraIdleConnLife = 2 * time.Second

	slotWait = 2 * time.Second
	slotPoll = 10 * time.Millisecond
)

// A Pool holds the connections to the origin of one inspected tunnel, or of one
// request that came without a tunnel.
type Pool struct {
	dialer *Dialer
	// usage gives a slot to each connection beyond a tunnel's first, so that one role cannot
	// use up the descriptors of all. It is nil for a single request.
	usage  *quota.Usage
	life   context.Context
	cancel context.CancelFunc

	mu             sync.Mutex
	addr           netip.AddrPort // A tunnel keeps to the address that its record names.
	predialed      *pooledSocket  // It was dialled before the tunnel's 200, and is not used yet.
	predialedUntil time.Time
	open           int  // It counts the pool's sockets.
	tryHTTP2       bool // The client speaks HTTP/2, and the origin has not declined it.
	idle           []*http1Conn
	http2Conns     []*http2Conn
	dialing        *pendingDial // It makes a connection that others may be able to share.
}

type pendingDial struct {
	done chan struct{}
	err  error // nil if those who waited should look again
}

// NewPool returns an empty pool. usage is nil for a single request.
func (d *Dialer) NewPool(usage *quota.Usage) *Pool {
	p := &Pool{dialer: d, usage: usage}
	p.life, p.cancel = context.WithCancel(context.Background())
	return p
}

// Open gives a new pool its first connection, and returns the address that it then keeps to.
func (p *Pool) Open(ctx context.Context, pinned policy.Pinned) (netip.AddrPort, error) {
	if c := p.takeFromCache(pinned); c != nil {
		p.addr = c.address()
		return p.addr, nil
	}
	first, err := p.dialer.Dial(ctx, pinned)
	if err != nil {
		return netip.AddrPort{}, err
	}
	p.addr = first.Addr
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open++
	p.predialedUntil = time.Now().Add(predialedConnLife)
	p.predialed = p.track(first)
	return p.addr, nil
}

// OfferHTTP2 lets origins choose HTTP/2. It must be called before the first request.
func (p *Pool) OfferHTTP2() {
	// A connection from the cache speaks HTTP/1.1.
	p.closeIdle(func(c *http1Conn) bool { return c.fromCache })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tryHTTP2 = true
}

// Close closes every connection, without blocking.
func (p *Pool) Close() { p.cancel() }

// Closed reports whether Close has been called.
func (p *Pool) Closed() bool { return p.life.Err() != nil }

// isUnused reports whether the pool has no connection, and is bound to no address or protocol.
func (p *Pool) isUnused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open == 0 && !p.addr.IsValid() && !p.tryHTTP2
}

// reserve returns a connection that can take call now. If there is no slot for a new one,
// it waits a little for the pool's other requests to finish.
func (p *Pool) reserve(ctx context.Context, call *Call, needsNew bool) (conn, error) {
	for waited := time.Duration(0); ; waited += slotPoll {
		c, err := p.reserveNow(ctx, call, needsNew)
		if http1, isHTTP1 := c.(*http1Conn); isHTTP1 && http1.fromCache && !call.isSafe() {
			// The origin may be closing it, which a client with a new tunnel does not expect. So
			// a connection from the cache carries only a request that can be sent again.
			c.release()
			continue
		}
		if !quota.IsFull(err) || waited >= slotWait {
			return c, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(slotPoll):
		}
	}
}

// reserveNow takes a free connection, or makes one.
func (p *Pool) reserveNow(ctx context.Context, call *Call, needsNew bool) (conn, error) {
	pinned := call.pinned
	mayShare := fitsHTTP2(call.URI)
	for {
		p.mu.Lock()
		if !needsNew {
			if c := p.reserveExisting(mayShare); c != nil {
				p.mu.Unlock()
				return c, nil
			}
		}
		if !p.tryHTTP2 || !mayShare {
			p.mu.Unlock()
			return p.connect(ctx, pinned, false)
		}
		pending := p.dialing
		if pending == nil {
			p.dialing = &pendingDial{done: make(chan struct{})}
			p.mu.Unlock()
			return p.connectShared(ctx, pinned)
		}
		p.mu.Unlock()

		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-pending.done:
		}
		if pending.err != nil {
			return nil, pending.err
		}
	}
}

// reserveExisting must be called with the lock held. It returns nil if no connection is free.
func (p *Pool) reserveExisting(mayShare bool) conn {
	if mayShare {
		if stream := p.reserveStream(); stream != nil {
			return stream
		}
	}
	if last := len(p.idle) - 1; last >= 0 {
		c := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		c.expiry.Stop()
		return c
	}
	return nil
}

// takeIdle removes the newest idle connection that fits, and returns it or nil.
func (p *Pool) takeIdle(fits func(*http1Conn) bool) *http1Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if fits(c) {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.expiry.Stop()
			return c
		}
	}
	return nil
}

// closeIdle closes the newest idle connection that fits, if there is one.
func (p *Pool) closeIdle(fits func(*http1Conn) bool) {
	if c := p.takeIdle(fits); c != nil {
		c.release()
	}
}

// connectShared makes a connection that the requests waiting on p.dialing may share.
func (p *Pool) connectShared(ctx context.Context, pinned policy.Pinned) (conn, error) {
	c, err := p.connect(ctx, pinned, true)

	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() == nil {
		// One request's leaving is no reason for the others to fail.
		p.dialing.err = err
	}
	close(p.dialing.done)
	p.dialing = nil
	return c, err
}

// connect makes a connection with verified TLS, and reserves it.
func (p *Pool) connect(ctx context.Context, pinned policy.Pinned, offerHTTP2 bool) (conn, error) {
	socket, wasPredialed, err := p.getSocket(ctx, pinned)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		ServerName:    pinned.Admitted().Target().Host(),
		RootCAs:       p.dialer.Roots,
		MinVersion:    tls.VersionTLS12,
		Renegotiation: tls.RenegotiateFreelyAsClient,
		// Small records at the start would each take a system call.
		DynamicRecordSizingDisabled: true,
	}
	if offerHTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	secure := tls.Client(socket, config)
	handshake, cancel := context.WithTimeout(ctx, p.dialer.Timeout)
	defer cancel()
	if err := secure.HandshakeContext(handshake); err != nil {
		socket.Close()
		if wasPredialed && wasDropped(err) {
			return p.connect(ctx, pinned, offerHTTP2)
		}
		return nil, ConnectFailed(err)
	}

	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		return p.addHTTP2(socket, secure)
	}
	if offerHTTP2 {
		p.mu.Lock()
		p.tryHTTP2 = false
		p.mu.Unlock()
	}
	return newHTTP1Conn(cacheKeyOf(pinned), socket, secure), nil
}

func wasDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// getSocket returns the predialed socket, or else a new one.
func (p *Pool) getSocket(
	ctx context.Context, pinned policy.Pinned,
) (socket *pooledSocket, wasPredialed bool, err error) {
	p.mu.Lock()
	predialed := p.predialed
	p.predialed = nil
	only := p.addr
	p.mu.Unlock()
	if predialed != nil {
		if time.Now().Before(p.predialedUntil) {
			return predialed, true, nil
		}
		predialed.Close()
	}

	if err := p.countOpen(); err != nil {
		return nil, false, err
	}
	dialled, err := p.dialer.dial(ctx, pinned, only)
	if err != nil {
		p.countClosed(nil)
		return nil, false, err
	}
	return p.track(dialled), false, nil
}

// countOpen takes a slot for each connection beyond the first.
func (p *Pool) countOpen() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open > 0 && p.usage != nil {
		if err := p.usage.TakeSlot(); err != nil {
			return err
		}
	}
	p.open++
	return nil
}

// countClosed undoes countOpen, and forgets the connection over socket, if there is one.
func (p *Pool) countClosed(socket *pooledSocket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open--
	if p.open > 0 && p.usage != nil {
		p.usage.FreeSlot()
	}
	p.http2Conns = slices.DeleteFunc(p.http2Conns, func(c *http2Conn) bool { return c.socket == socket })
}

// A pooledSocket is counted by its pool while it is open, and ends no later than the pool.
type pooledSocket struct {
	net.Conn
	addr   netip.AddrPort
	pool   *Pool
	closed sync.Once
	detach func() bool // It stops the pool from closing the socket.
}

// track ties a socket that has been counted to the pool's life.
func (p *Pool) track(socket Socket) *pooledSocket {
	relay.KeepAlive(socket.Conn)
	s := &pooledSocket{Conn: socket.Conn, addr: socket.Addr, pool: p}
	s.detach = context.AfterFunc(p.life, s.close)
	return s
}

// Close does not block, and must not be called with the pool's lock held.
func (s *pooledSocket) Close() error {
	s.detach()
	s.close()
	return nil
}

func (s *pooledSocket) close() {
	s.closed.Do(func() {
		s.Conn.Close()
		s.pool.countClosed(s)
	})
}
