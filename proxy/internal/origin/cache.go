package origin

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// This file passes idle HTTP/1.1 connections from a pool that has ended to a later one,
// which saves an agent that opens a tunnel for each fetch the origin's handshake.

const (
	// MaxLeftOver is how many connections may wait for a later pool.
	MaxLeftOver  = 64
	leftOverLife = 15 * time.Second
)

// An owner is whom a connection was made for. No other may use it.
type owner struct {
	role string
	host string
	port uint16
	mode policy.DialMode // A reload can change whether a host is reached through the parent.
}

func ownerOf(pinned policy.Pinned) owner {
	admitted := pinned.Admitted()
	target := admitted.Target()
	return owner{role: admitted.Role(), host: target.Host(), port: target.Port(), mode: admitted.DialMode()}
}

// KeepLeftOver lets at most limit connections wait for later pools, until ctx ends.
func (d *Dialer) KeepLeftOver(ctx context.Context, limit int) {
	d.leftOver = &Pool{dialer: d, life: ctx}
	d.maxLeftOver = limit
}

// CacheIdleConns lets idle connections wait for later pools, until ctx ends. It keeps at most
// limit of them, and never more than 64.
func (d *Dialer) CacheIdleConns(ctx context.Context, limit int) {
	d.KeepLeftOver(ctx, min(limit, MaxLeftOver))
}

// Release is Close for a pool whose client has left in good order. It may block briefly.
func (p *Pool) Release() {
	defer p.Close()
	leftOver := p.dialer.leftOver
	if leftOver == nil {
		return
	}
	c := p.takeIdle(func(c *http1Conn) bool { return !c.private })
	if c == nil {
		return
	}
	c.inherited = true
	if c.moveTo(leftOver, leftOverLife) {
		leftOver.closeOldestBeyond(p.dialer.maxLeftOver)
	}
}

// closeOldestBeyond makes up for one idle connection that has just been added.
func (p *Pool) closeOldestBeyond(limit int) {
	// takeIdle holds the lock while it asks.
	oldest := p.takeIdle(func(c *http1Conn) bool { return len(p.idle) > limit && c == p.idle[0] })
	if oldest != nil {
		oldest.release()
	}
}

// inheritFor gives a pool that was never opened a connection that call can use, if one is left.
func (p *Pool) inheritFor(call *Call) {
	p.mu.Lock()
	neverOpened := p.open == 0 && !p.only.IsValid() && !p.tryHTTP2
	p.mu.Unlock()
	if neverOpened && call.isSafe() {
		p.inherit(call.pinned)
	}
}

// reserveFor is reserve, except that an inherited connection carries only a request that can
// be sent again. The origin may be closing it, which a client with a new tunnel never meets.
func (p *Pool) reserveFor(ctx context.Context, call *Call, needsNew bool) (conn, error) {
	for {
		c, err := p.reserve(ctx, call, needsNew)
		old, isHTTP1 := c.(*http1Conn)
		if !isHTTP1 || !old.inherited || call.isSafe() {
			return c, err
		}
		old.release()
	}
}

// inherit takes over a connection to one of the pinned addresses, and returns it. It returns
// nil if none is left over.
func (p *Pool) inherit(pinned policy.Pinned) *http1Conn {
	leftOver := p.dialer.leftOver
	if leftOver == nil {
		return nil
	}
	wanted := ownerOf(pinned)
	addrs := pinned.Addrs()
	c := leftOver.takeIdle(func(c *http1Conn) bool {
		judged := wanted.mode == policy.ByName || slices.Contains(addrs, c.socket.addr)
		return c.owner == wanted && judged
	})
	if c == nil || !c.moveTo(p, leftOverLife) {
		return nil
	}
	return c
}

// dropInherited closes an inherited connection that has not been used here.
func (p *Pool) dropInherited() {
	if c := p.takeIdle(func(c *http1Conn) bool { return c.inherited }); c != nil {
		c.release()
	}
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

// moveTo makes a connection that has been taken idle in another pool, for at most life.
// If it has ended meanwhile, moveTo closes it and reports false.
func (c *http1Conn) moveTo(to *Pool, life time.Duration) bool {
	// Setting a deadline fails only on a closed connection, and then so does the read.
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	stillIdle := errors.Is(<-c.firstByte, os.ErrDeadlineExceeded)
	_ = c.socket.SetReadDeadline(time.Time{})
	if !stillIdle || !c.socket.moveTo(to) {
		c.release()
		return false
	}
	c.pool = to
	c.keep(min(life, time.Until(c.idleUntil)))
	return true
}

func (s *pooledSocket) moveTo(to *Pool) bool {
	if !s.untie() {
		return false // Its pool is closing it.
	}
	if err := to.countOpen(); err != nil {
		return false
	}
	s.pool.countClosed(s)
	s.pool = to
	s.untie = context.AfterFunc(to.life, s.close)
	return true
}

// logsInTheConnection finds the schemes after which an origin takes every later request
// on the connection for the same user's.
func logsInTheConnection(request, response http.Header) bool {
	isSuchAScheme := func(value string) bool {
		value = strings.ToLower(value)
		return strings.Contains(value, "ntlm") || strings.Contains(value, "negotiate")
	}
	return slices.ContainsFunc(request["Authorization"], isSuchAScheme) ||
		slices.ContainsFunc(response["Www-Authenticate"], isSuchAScheme)
}
