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
// through the dialer's cache. An agent that opens a tunnel for each fetch then does not wait
// for a new handshake with the origin each time.

const (
	maxCachedConns = 64
	cachedConnLife = 15 * time.Second
)

// A cacheKey says what a connection was made for. It is never used for anything else.
type cacheKey struct {
	role string
	host string
	port uint16
	mode policy.DialMode // A reload can change whether a host is reached through the parent.
}

func cacheKeyOf(pinned policy.Pinned) cacheKey {
	admitted := pinned.Admitted()
	target := admitted.Target()
	return cacheKey{role: admitted.Role(), host: target.Host(), port: target.Port(), mode: admitted.DialMode()}
}

// CacheIdleConns lets idle connections wait for later pools, until ctx ends. It keeps at most
// limit of them, and never more than maxCachedConns.
func (d *Dialer) CacheIdleConns(ctx context.Context, limit int) {
	d.cache = &Pool{dialer: d, life: ctx}
	d.maxCached = min(limit, maxCachedConns)
}

// Release is Close for a pool whose client has left in good order. It first moves one idle
// connection to the cache, and so may block briefly.
func (p *Pool) Release() {
	defer p.Close()
	cache := p.dialer.cache
	if cache == nil {
		return
	}
	c := p.takeIdle(func(c *http1Conn) bool { return !c.private })
	if c == nil {
		return
	}
	c.fromCache = true
	if !c.moveTo(cache) {
		return
	}
	// takeIdle holds the cache's lock while it asks.
	isExcess := func(c *http1Conn) bool { return len(cache.idle) > p.dialer.maxCached && c == cache.idle[0] }
	cache.closeIdle(isExcess)
}

// takeFromCache moves a cached connection to one of the pinned addresses into the pool, and
// returns it. It returns nil if there is none.
func (p *Pool) takeFromCache(pinned policy.Pinned) *http1Conn {
	cache := p.dialer.cache
	if cache == nil {
		return nil
	}
	key := cacheKeyOf(pinned)
	addrs := pinned.Addrs()
	c := cache.takeIdle(func(c *http1Conn) bool {
		mayReach := key.mode == policy.ByName || slices.Contains(addrs, c.socket.addr)
		return c.key == key && mayReach
	})
	if c == nil || !c.moveTo(p) {
		return nil
	}
	return c
}

// moveTo puts a connection from takeIdle among another pool's idle ones, for at most
// cachedConnLife. If it has ended meanwhile, moveTo closes it and reports false.
func (c *http1Conn) moveTo(to *Pool) bool {
	// Setting a deadline fails only on a closed connection, and then so does the read.
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	stillIdle := errors.Is(<-c.firstByte, os.ErrDeadlineExceeded)
	_ = c.socket.SetReadDeadline(time.Time{})
	if !stillIdle || !c.socket.moveTo(to) {
		c.release()
		return false
	}
	c.putIdle(min(cachedConnLife, time.Until(c.idleUntil)))
	return true
}

func (s *pooledSocket) moveTo(to *Pool) bool {
	if !s.detach() {
		return false // Its pool is closing it.
	}
	if err := to.countOpen(); err != nil {
		return false
	}
	s.pool.countClosed(s)
	s.pool = to
	s.detach = context.AfterFunc(to.life, s.close)
	return true
}

// usesConnectionAuth reports whether an exchange names a scheme that logs in the whole
// connection, so that the origin takes every later request on it for the same user's.
func usesConnectionAuth(request, response http.Header) bool {
	isSuchAScheme := func(value string) bool {
		value = strings.ToLower(value)
		return strings.Contains(value, "ntlm") || strings.Contains(value, "negotiate")
	}
	return slices.ContainsFunc(request["Authorization"], isSuchAScheme) ||
		slices.ContainsFunc(response["Www-Authenticate"], isSuchAScheme)
}
