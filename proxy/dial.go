package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// fallbackDelay is the head start that each address gets (RFC 8305).
const fallbackDelay = 250 * time.Millisecond

func dialTCP(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	d := net.Dialer{KeepAlive: -1} // see keepAlive
	// A literal causes no lookup. DialTCP would bind first, and so need a local port of its own.
	return d.DialContext(ctx, "tcp", addr.String())
}

type attempt struct {
	conn net.Conn
	addr netip.AddrPort
	err  error
}

// dial is the only way to a destination. It takes addresses, never a name.
func (s *Server) dial(ctx context.Context, pinned policy.Pinned) (net.Conn, netip.AddrPort, error) {
	start := time.Now()
	defer func() { s.metrics.dialSeconds.Observe(time.Since(start).Seconds()) }()
	return s.dialAny(ctx, alternate(pinned.Addrs()))
}

func (s *Server) dialAny(ctx context.Context, addrs []netip.AddrPort) (net.Conn, netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.DialTimeout)
	defer cancel()
	var a attempt
	switch len(addrs) {
	case 0:
		a.err = errors.New("no address was vetted")
	case 1:
		a = s.try(ctx, addrs[0])
	default:
		a = s.race(ctx, addrs)
	}
	if a.err != nil {
		return nil, netip.AddrPort{}, connectFailed(a.err)
	}
	return a.conn, a.addr, nil
}

func (s *Server) try(ctx context.Context, addr netip.AddrPort) attempt {
	conn, err := s.cfg.Dial(ctx, addr)
	return attempt{conn, addr, err}
}

// race starts the next address whenever one fails or is slow. The caller
// cancels ctx, which ends the losers.
func (s *Server) race(ctx context.Context, addrs []netip.AddrPort) attempt {
	results := make(chan attempt)
	var first attempt
	for running := 0; running > 0 || len(addrs) > 0; {
		var slow <-chan time.Time
		if len(addrs) > 0 {
			go func(addr netip.AddrPort) {
				a := s.try(ctx, addr)
				select {
				case results <- a:
				case <-ctx.Done():
					if a.err == nil {
						a.conn.Close()
					}
				}
			}(addrs[0])
			addrs, running, slow = addrs[1:], running+1, time.After(fallbackDelay)
		}
		select {
		case a := <-results:
			if running--; a.err == nil {
				return a
			} else if first.err == nil {
				first = a
			}
		case <-slow:
		case <-ctx.Done():
			return attempt{err: ctx.Err()}
		}
	}
	return first
}

// alternate interleaves the address families in place, so that a dead route
// costs one fallbackDelay and not one for each of its addresses.
func alternate(addrs []netip.AddrPort) []netip.AddrPort {
	for i := 1; i < len(addrs); i++ {
		wasV4 := addrs[i-1].Addr().Is4()
		j := slices.IndexFunc(addrs[i:], func(a netip.AddrPort) bool { return a.Addr().Is4() != wasV4 })
		if j < 0 {
			break
		}
		other := addrs[i+j]
		copy(addrs[i+1:], addrs[i:i+j])
		addrs[i] = other
	}
	return addrs
}

func connectFailed(err error) error {
	f := &failure{
		refusal: policy.Refusal{Reason: policy.ConnectFailed, Detail: err.Error()},
		status:  http.StatusBadGateway, kind: "destination_unavailable",
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		f.status, f.kind = http.StatusGatewayTimeout, "connection_timeout"
	case errors.Is(err, syscall.ECONNREFUSED):
		f.kind = "connection_refused"
	case isCertificateError(err):
		f.kind = "tls_certificate_error"
	}
	return f
}
