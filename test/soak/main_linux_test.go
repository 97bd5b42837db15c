package soak

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) {
	if form := os.Getenv("FETCHGATE_SOAK"); form != "" && form != "full" {
		fmt.Fprintf(os.Stderr, "FETCHGATE_SOAK is %q; it must be full or unset\n", form)
		os.Exit(2)
	}
	rig.Main(m)
}

var full = os.Getenv("FETCHGATE_SOAK") == "full"

func size(short, long int) int {
	if full {
		return long
	}
	return short
}

// A testbed is a proxy, with a name server and origins that can be made to fail.
// Each attempt has a host name of its own, by which the log is checked.
type testbed struct {
	*rig.Proxy
	options rig.Options
	dns     *nameServer
	origin  *origin
	web     *rig.Origin
	log     string
	hello   string
	trust   *tls.Config

	serial atomic.Int64
	mu     sync.Mutex
	asked  map[string]int // the decisions that are due, by host
}

const (
	firstHost     = "n00000000.soak.test" // all that reach the origin are this long
	inspectedHost = "inspected.soak.test"
)

func newTestbed(t *testing.T, args ...string) *testbed {
	t.Helper()
	if !full { // the full forms would not fit the descriptors together
		t.Parallel()
	}
	site := rig.NewSite(t, nil, "*.soak.test")
	s := &testbed{
		dns:   newNameServer(t),
		web:   site.Origin,
		log:   rig.WriteFile(t, "audit.jsonl", ""),
		hello: rig.ClientHello(t, firstHost),
		asked: map[string]int{},
	}
	s.origin = newOrigin(t, s.hello)
	s.options = site.Options(append([]string{rig.WithAdmin, "--header-timeout=1h", "--dial-timeout=40s"}, args...)...)
	s.options.DNS = s.dns.addr
	s.options.CADir = rig.NewCADir(t)
	s.options.Policy = fmt.Sprintf(`version: 1
allow:
  - {host: "*.soak.test", ports: [%d, %d], addresses: [127.0.0.1/32], inspect: false}
`, s.origin.port, site.Port) + site.Entry(inspectedHost, `methods: ["*"]`)
	s.trust = &tls.Config{RootCAs: rig.Roots(t, site.CA.File, s.options.CADir+"/ca.pem")}
	return s
}

// serve starts the proxy, with its log on stdout or, if that is nil, in s.log.
func (s *testbed) serve(t *testing.T, stdout io.Writer) *testbed {
	t.Helper()
	o := s.options
	if o.Stdout = stdout; stdout == nil {
		o.Args = append([]string{"--audit-log", s.log}, o.Args...)
	}
	s.Proxy = rig.Serve(t, o)
	return s
}

// name returns a new host. Its first letter tells the name server what to say.
func (s *testbed) name(letter byte) string {
	return fmt.Sprintf("%c%08d.soak.test", letter, s.serial.Add(1))
}

func (s *testbed) helloFor(host string) string { return strings.Replace(s.hello, firstHost, host, 1) }

func (s *testbed) expectDecision(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked[host]++
}

// each calls f for 0 to n-1, from several goroutines, until the test fails.
func each(t *testing.T, n int, f func(i int)) {
	t.Helper()
	var next atomic.Int64
	var wg sync.WaitGroup
	deadline := time.Now().Add(5 * time.Minute)
	for range 32 {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				if f(i); time.Now().After(deadline) {
					t.Errorf("out of time at %d of %d", i, n)
				}
			}
		})
	}
	if wg.Wait(); t.Failed() {
		t.FailNow()
	}
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0) // it may be closed
	conn.Close()
}
