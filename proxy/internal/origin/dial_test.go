package origin

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

var (
	v6 = netip.MustParseAddr("::1")
	v4 = netip.MustParseAddr("127.0.0.1")
)

// deadIPv6 touches no network: IPv6 hangs, and IPv4 answers.
var deadIPv6 = &Dialer{
	Timeout: 10 * time.Second,
	Observe: func(time.Duration) {},
	Connect: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		if addr.Addr().Is4() {
			conn, _ := net.Pipe()
			return conn, nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	},
}

func pin(t *testing.T, addrs ...netip.Addr) policy.Pinned {
	t.Helper()
	const text = `{version: 1, allow: [{host: origin.test, addresses: [127.0.0.1, "::1"]}]}`
	p, err := policy.Load(policy.Config{File: rig.WriteFile(t, "policy.yml", text)})
	assert.Must(t, err)
	target, err := policy.ParseAuthority("origin.test:443")
	assert.Must(t, err)
	admitted, err := p.Admit("", target)
	assert.Must(t, err)
	pinned, err := admitted.Pin(addrs)
	assert.Must(t, err)
	return pinned
}

func TestDeadRouteCostsOneFallbackDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := deadIPv6.Dial(t.Context(), pin(t, v6, v6, v6, v4))
		if got.Addr != netip.AddrPortFrom(v4, 443) || err != nil || time.Since(start) != fallbackDelay {
			t.Errorf("got %v, %v after %v on the fake clock", got.Addr, err, time.Since(start))
		}

		_, err = deadIPv6.Dial(t.Context(), pin(t, v6, v6))
		var rec audit.Record
		rec.Decide(err)
		status := policy.RefusalIn(err).Response.Status
		if status != http.StatusGatewayTimeout || rec.Decision != policy.Failed {
			t.Errorf("with every route dead, got %d and %s", status, rec.Decision)
		}
	})
}

func TestOnlyPinnedAddressesAreDialled(t *testing.T) {
	_, err := deadIPv6.Dial(t.Context(), policy.Pinned{})
	assert.Contains(t, "the error without a proof", err.Error(), "no address was vetted")

	_, err = deadIPv6.dial(t.Context(), pin(t, v6), netip.AddrPortFrom(v4, 443))
	assert.Contains(t, "the error for another address", err.Error(), "no address was vetted")
}
