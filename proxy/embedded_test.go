package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"weak"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
	"github.com/fetchgate/fetchgate/test/socket"
)

// An embedded proxy is one that a user's program made with the exported API.
type embedded struct {
	*rig.Proxy
	server *proxy.Server
	log    string
}

func embed(t *testing.T, cfg proxy.Config) embedded {
	t.Helper()
	log := rig.NewLog(t)
	cfg.Audit = log
	server, err := proxy.New(cfg)
	assert.Must(t, err)
	return embedded{rig.ServeInProcess(t, server, rig.Listen(t, "127.0.0.1:0")), server, log.Name()}
}

func (e embedded) send(t *testing.T, request string) net.Conn {
	t.Helper()
	conn := e.Dial(t)
	conn.Send(t, request)
	return conn
}

// firstRecord waits for the log to have a record.
func (e embedded) firstRecord(t *testing.T) rig.Record {
	t.Helper()
	rig.Eventually(t, "a record", func() bool { return strings.Contains(rig.ReadFile(t, e.log), "\n") })
	return rig.ReadRecords(t, e.log)[0]
}

func readStatus(t *testing.T, conn net.Conn) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.Must(t, err)
	return resp.StatusCode
}

type lookupFunc func(context.Context) ([]netip.Addr, error)

func (f lookupFunc) Lookup(ctx context.Context, _ policy.Admitted) ([]netip.Addr, error) {
	return f(ctx)
}

func lookupLoopback(context.Context) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

// firstRequests returns the two ways to ask for a site, by the event that each is logged as.
func firstRequests(s *rig.Site) map[string]string {
	return map[string]string{"connect": rig.Connect(s.Authority()), "request": rig.Get(s.URL("/"))}
}

func TestResolversPlainErrorIsADNSFailure(t *testing.T) {
	s := rig.SiteAt(t, 1)
	// The last is the resolver's own affair too, while the client is still there.
	for _, failure := range []error{errors.New("no luck"), io.EOF, context.Canceled} {
		for event, request := range firstRequests(s) {
			e := embed(t, proxy.Config{
				Policy:   rig.LoadPolicy(t, s.Policy()),
				Resolver: lookupFunc(func(context.Context) ([]netip.Addr, error) { return nil, failure }),
			})
			conn := e.send(t, request)
			assert.Equal(t, failure.Error(), e.firstRecord(t).Summary(), event+" error dns_failure")
			assert.Equal(t, "status", readStatus(t, conn), http.StatusBadGateway)
		}
	}
}

// The step that the client leaves would outlast the test, so only its leaving can free the slot.
func TestClientThatLeavesFreesItsSlot(t *testing.T) {
	s, _ := rig.CanarySite(t, nil)
	for _, step := range []string{"lookup", "dial"} {
		for event, request := range firstRequests(s) {
			t.Run(event+" during its "+step, func(t *testing.T) {
				hangOnce := make(chan struct{}, 1)
				hangOnce <- struct{}{}
				hang := func(ctx context.Context, at string) {
					if at == step && len(hangOnce) > 0 {
						<-hangOnce
						<-ctx.Done()
					}
				}
				e := embed(t, proxy.Config{
					Policy:         rig.LoadPolicy(t, s.Policy()),
					MaxConnections: 1,
					DialTimeout:    2 * rig.Patience,
					Resolver: lookupFunc(func(ctx context.Context) ([]netip.Addr, error) {
						hang(ctx, "lookup")
						addrs, _ := lookupLoopback(ctx)
						return addrs, ctx.Err()
					}),
					Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
						hang(ctx, "dial")
						return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
					},
				})
				leaver := e.send(t, request)
				rig.Eventually(t, "the "+step, func() bool { return len(hangOnce) == 0 })
				leaver.Close()

				assert.Equal(t, "record", e.firstRecord(t).Summary(), event+" error client_closed")
				rig.Eventually(t, "the slot to be free", func() bool {
					next := e.send(t, rig.Connect(s.Authority()))
					defer next.Close()
					return readStatus(t, next) == http.StatusOK
				})
			})
		}
	}
}

func TestClientThatLeavesASilentNameServerIsNoDNSFailure(t *testing.T) {
	s := rig.SiteAt(t, 1)
	for event, request := range firstRequests(s) {
		silent, err := net.ListenPacket("udp", "127.0.0.1:0")
		assert.Must(t, err)
		t.Cleanup(func() { silent.Close() })
		servers := []netip.AddrPort{netip.MustParseAddrPort(silent.LocalAddr().String())}
		names, err := resolver.New(resolver.Config{Servers: servers})
		assert.Must(t, err)
		e := embed(t, proxy.Config{Policy: rig.LoadPolicy(t, s.Policy()), Resolver: names})

		leaver := e.send(t, request)
		_, _, err = silent.ReadFrom(make([]byte, 512))
		assert.Must(t, err)
		leaver.Close()
		assert.Equal(t, "record", e.firstRecord(t).Summary(), event+" error client_closed")
	}
}

func TestOpenTunnelsDoNotKeepOldPolicies(t *testing.T) {
	for name, options := range map[string]string{"plain": ", inspect: false}", "inspected": ", inspect: true}"} {
		t.Run(name, func(t *testing.T) {
			s := rig.NewSite(t, nil)
			var loaded []weak.Pointer[policy.Policy]
			load := func() *policy.Policy {
				p := rig.LoadPolicy(t, strings.Replace(s.Policy(), "}", options, 1))
				loaded = append(loaded, weak.Make(p))
				return p
			}
			authority, err := ca.Ephemeral([]string{rig.Host})
			assert.Must(t, err)
			e := embed(t, proxy.Config{Policy: load(), Resolver: lookupFunc(lookupLoopback), CA: authority})

			var tunnels []net.Conn
			for range 10 {
				conn := e.send(t, rig.Connect(s.Authority()))
				assert.Equal(t, "status", readStatus(t, conn), http.StatusOK)
				tunnel := tls.Client(conn, &tls.Config{ServerName: rig.Host, InsecureSkipVerify: true})
				wantAnswer(t, tunnel)
				tunnels = append(tunnels, tunnel)
				assert.Must(t, e.server.SetPolicy(load()))
			}

			for i, old := range loaded[:len(loaded)-1] {
				rig.Eventually(t, "the policy of reload "+strconv.Itoa(i)+" to be freed", func() bool {
					runtime.GC()
					return old.Value() == nil
				})
			}
			for _, tunnel := range tunnels {
				wantAnswer(t, tunnel)
			}
		})
	}
}

// wantAnswer requires a tunnel to be open. Any status will do, since an
// inspecting proxy in this process does not trust the origin's CA.
func wantAnswer(t *testing.T, tunnel net.Conn) {
	t.Helper()
	socket.Send(t, tunnel, "HEAD / HTTP/1.1\r\nHost: "+rig.Host+"\r\n\r\n")
	readStatus(t, tunnel)
}
