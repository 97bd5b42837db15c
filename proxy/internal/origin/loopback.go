package origin

import (
	"context"
	"net/netip"
	"time"
)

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
		if firstErr == nil {
			firstErr = err
		}
	}
	return Socket{}, ConnectFailed(firstErr)
}
