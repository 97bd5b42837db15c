// Package origin makes every connection to an origin, and sends requests over
// them. It connects only to the addresses in a [policy.Pinned], or to a parent proxy.
//
// A tunnel needs only [Dialer.Dial]. For a request, start at request.go: [Pool.Connect]
// reserves a connection (pool.go, cache.go), and [Call.Send] sends the request over it
// (http1.go, http2.go), again if that is safe (replay.go).
package origin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// fallbackDelay is the head start that each address gets (RFC 8305).
const fallbackDelay = 250 * time.Millisecond

// A Dialer connects to origins.
type Dialer struct {
	Timeout time.Duration
	// Connect makes one connection. Nil means TCP.
	Connect func(context.Context, netip.AddrPort) (net.Conn, error)
	// Observe is told how long each dial took that was free to choose its address.
	Observe func(time.Duration)
	// Roots vouch for origins' certificates. Nil means the system's.
	Roots *x509.CertPool
	// Parent, if set, carries every connection that the policy does not route directly.
	Parent *Parent
	// Hint, if set, says that a parent may be needed. It is added to the cause of a failed dial.
	Hint string

	cache     *Pool // It holds idle connections whose pools have ended, and may be nil.
	maxCached int
}

// A Socket is a connection to one of a target's pinned addresses.
type Socket struct {
	Conn net.Conn
	Addr netip.AddrPort // zero if the parent was given the name
}

// Dial connects to whichever pinned address answers first.
func (d *Dialer) Dial(ctx context.Context, pinned policy.Pinned) (Socket, error) {
	return d.dial(ctx, pinned, netip.AddrPort{})
}

// dial is the only way to a destination. If only is valid, the other pinned
// addresses are left out.
func (d *Dialer) dial(ctx context.Context, pinned policy.Pinned, only netip.AddrPort) (Socket, error) {
	addrs := pinned.Addrs()
	if only.IsValid() {
		addrs = slices.DeleteFunc(addrs, func(addr netip.AddrPort) bool { return addr != only })
		addrs = slices.Compact(addrs)
	} else {
		start := time.Now()
		defer func() { d.Observe(time.Since(start)) }()
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()

	if d.Parent != nil && pinned.Admitted().DialMode() != policy.Direct {
		return d.dialThroughParent(ctx, pinned.Admitted(), alternate(addrs))
	}
	result := d.connectAny(ctx, addrs)
	if result.err == nil {
		return result.socket, nil
	}
	failed := ConnectFailed(result.err)
	if d.Hint != "" {
		failed.Detail += "; " + d.Hint
		failed.Setting = policy.ParentProxySetting
	}
	return Socket{}, failed
}

var errNothingVetted = errors.New("no address was vetted")

func (d *Dialer) connectAny(ctx context.Context, addrs []netip.AddrPort) attempt {
	switch len(addrs) {
	case 0:
		return attempt{err: errNothingVetted}
	case 1:
		return d.try(ctx, addrs[0])
	}
	return d.race(ctx, alternate(addrs))
}

// lookUpParent is the only use of the system's resolver, for a name that the operator gave.
func lookUpParent(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

type attempt struct {
	socket Socket
	err    error
}

func (d *Dialer) try(ctx context.Context, addr netip.AddrPort) attempt {
	connect := d.Connect
	if connect == nil {
		connect = connectTCP
	}
	conn, err := connect(ctx, addr)
	return attempt{Socket{conn, addr}, err}
}

func connectTCP(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	// Keep-alive is turned on later, for the connections that last.
	dialer := net.Dialer{KeepAlive: -1}
	// A literal causes no lookup. DialTCP would bind first, and so need a local port of its own.
	return dialer.DialContext(ctx, "tcp", addr.String())
}

// race starts the next address whenever one fails or is slow. The caller
// cancels ctx, which ends the attempts that lost.
func (d *Dialer) race(ctx context.Context, addrs []netip.AddrPort) attempt {
	results := make(chan attempt)
	var firstErr error
	running := 0
	for running > 0 || len(addrs) > 0 {
		var slow <-chan time.Time
		if len(addrs) > 0 {
			go d.tryInRace(ctx, addrs[0], results)
			addrs = addrs[1:]
			running++
			slow = time.After(fallbackDelay)
		}
		select {
		case result := <-results:
			running--
			if result.err == nil {
				return result
			}
			firstErr = cmp.Or(firstErr, result.err)
		case <-slow:
		case <-ctx.Done():
			return attempt{err: ctx.Err()}
		}
	}
	return attempt{err: firstErr}
}

// tryInRace tries one address, and closes a connection that comes too late.
func (d *Dialer) tryInRace(ctx context.Context, addr netip.AddrPort, results chan<- attempt) {
	result := d.try(ctx, addr)
	select {
	case results <- result:
	case <-ctx.Done():
		if result.err == nil {
			result.socket.Conn.Close()
		}
	}
}

// alternate interleaves the address families in place, so that a dead route
// costs one fallbackDelay and not one for each of its addresses.
func alternate(addrs []netip.AddrPort) []netip.AddrPort {
	for i := 1; i < len(addrs); i++ {
		wasV4 := addrs[i-1].Addr().Is4()
		otherFamily := func(a netip.AddrPort) bool { return a.Addr().Is4() != wasV4 }
		j := slices.IndexFunc(addrs[i:], otherFamily)
		if j < 0 {
			break
		}
		other := addrs[i+j]
		copy(addrs[i+1:], addrs[i:i+j])
		addrs[i] = other
	}
	return addrs
}

// ConnectFailed returns the refusal for an origin that could not be reached.
func ConnectFailed(err error) *policy.Refusal {
	response := policy.Response{Status: http.StatusBadGateway}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		response = policy.Response{Status: http.StatusGatewayTimeout, ErrorType: policy.ConnectionTimeout}
	case errors.Is(err, syscall.ECONNREFUSED):
		response.ErrorType = policy.ConnectionRefused
	case badCertificate:
		response.ErrorType = policy.CertificateError
	case strings.Contains(err.Error(), "remote error: tls: certificate required"): // The alert has no exported type.
		response.Advice = "The host wants the client's certificate, so its entry needs inspect: false"
		err = fmt.Errorf("%w; a client's certificate passes only under inspect: false", err)
	}
	return &policy.Refusal{Reason: policy.ConnectFailed, Detail: err.Error(), Response: response}
}

// loopbackTimeout ends the wait for a server whose queue of connections is full.
const loopbackTimeout = 10 * time.Second

// DialLoopback connects to a port of 127.0.0.1, or else of ::1. It takes no address,
// so it can reach nothing but this machine.
func DialLoopback(ctx context.Context, port uint16) (Socket, error) {
	ctx, cancel := context.WithTimeout(ctx, loopbackTimeout)
	defer cancel()
	var firstErr error
	for _, ip := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		addr := netip.AddrPortFrom(ip, port)
		conn, err := connectTCP(ctx, addr)
		if err == nil {
			return Socket{Conn: conn, Addr: addr}, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return Socket{}, ConnectFailed(firstErr)
}
