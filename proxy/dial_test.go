package proxy

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// deadIPv6 is a Server whose dialer touches no network: IPv6 hangs, IPv4 answers.
func deadIPv6() *Server {
	return &Server{cfg: Config{DialTimeout: DefaultDialTimeout, Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		if addr.Addr().Is4() {
			conn, _ := net.Pipe()
			return conn, nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}}}
}

func TestDeadRouteCostsOneFallbackDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v6, v4 := netip.MustParseAddrPort("[::1]:443"), netip.MustParseAddrPort("127.0.0.1:443")
		start := time.Now()
		_, got, err := deadIPv6().dialAny(t.Context(), alternate([]netip.AddrPort{v6, v6, v6, v4}))
		if got != v4 || err != nil || time.Since(start) != fallbackDelay {
			t.Errorf("got %v, %v after %v on the fake clock", got, err, time.Since(start))
		}

		_, _, err = deadIPv6().dialAny(t.Context(), []netip.AddrPort{v6, v6})
		var rec audit.Record
		rec.Decide(err)
		if r := newRefusal(&rec, err); r.status != http.StatusGatewayTimeout || rec.Decision != audit.Error {
			t.Errorf("with every route dead, got %q and %s", r.phrase, rec.Decision)
		}
	})
}
