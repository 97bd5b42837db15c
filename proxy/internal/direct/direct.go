// Package direct serves the lookups of clients that ignore the proxy, and refuses their
// connections. Those to port 443 become tunnels, and are left to package proxy.
//
// A lookup (dns.go) means some name (names.go), and gets an address that stands in for it
// (standins.go). Connections are seen as packets on raw sockets (packets.go).
package direct

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// readPause is the wait after a socket has failed, as it does while descriptors are short.
const readPause = 50 * time.Millisecond

// Sockets get what is sent to any outside address in a network namespace.
type Sockets struct {
	TLS       *net.TCPListener // port 443
	DNSStream *net.TCPListener
	DNS       *net.UDPConn
	// These raw sockets get the first packet of any other connection.
	TCP4, UDP4 *net.IPConn
	TCP6, UDP6 *net.IPConn // nil on a machine without IPv6
}

// A Server serves all the Sockets but TLS.
type Server struct {
	flows    *flow.Table
	standIns *StandIns
	naming   func() naming

	running sync.WaitGroup
	closing context.Context // ends when Shutdown begins
	close   context.CancelFunc
	cut     context.Context // ends when Shutdown gives up on what is queued
	cutAll  context.CancelFunc
}

// Start serves sockets until Shutdown.
func Start(sockets Sockets, flows *flow.Table, standIns *StandIns) (*Server, error) {
	s := &Server{flows: flows, standIns: standIns, naming: sync.OnceValue(readNaming)}
	s.closing, s.close = context.WithCancel(context.Background())
	s.cut, s.cutAll = context.WithCancel(context.Background())
	s.serveDNSStreams(sockets.DNSStream)
	return s, errors.Join(
		s.serveDNS(sockets.DNS),
		s.watchIPv4(sockets.TCP4, tcp), s.watchIPv4(sockets.UDP4, udp),
		s.watchIPv6(sockets.TCP6, tcp), s.watchIPv6(sockets.UDP6, udp))
}

// A socket has a queue of packets or connections.
type socket interface {
	syscall.Conn
	SetDeadline(time.Time) error
	Close() error
}

// serve has takeOne take each thing that arrives on queue, until Shutdown.
func (s *Server) serve(queue socket, takeOne func() error) {
	woken := make(chan struct{})
	context.AfterFunc(s.closing, func() {
		_ = queue.SetDeadline(time.Now()) // It fails only once closed.
		close(woken)
	})
	s.running.Go(func() {
		defer queue.Close()
		for err := takeOne(); !errors.Is(err, os.ErrDeadlineExceeded); err = takeOne() {
			if err != nil {
				time.Sleep(readPause)
			}
		}
		// The command may have sent something, and ended without waiting for an answer.
		<-woken
		for s.cut.Err() == nil && relay.HasQueue(queue) {
			_ = queue.SetDeadline(time.Now().Add(readPause))
			_ = takeOne() // What cannot be read cannot be recorded.
		}
	})
}

// Shutdown records what is still queued, until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.cutAll()
	s.close()
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// IsOwn reports whether a connection is to an address of the namespace. The kernel makes such
// an address the source too.
func IsOwn(from, to netip.AddrPort) bool {
	return to.Addr().IsLoopback() || to.Addr().Unmap() == from.Addr().Unmap()
}

// record notes the refusal of a connection, unless it is to the namespace itself.
func (s *Server) record(from, to netip.AddrPort, t transport) {
	if IsOwn(from, to) {
		return
	}
	attempt := s.standIns.Attempt(from, to)
	attempt.IsUDP = t == udp
	s.flows.RefuseDirect(attempt, nil)
}

// Attempt describes a connection, with the name for which its destination stands in.
func (s *StandIns) Attempt(from, to netip.AddrPort) flow.Attempt {
	host, _ := s.Name(to.Addr())
	if host == "" {
		host = to.Addr().Unmap().String()
	}
	client := netip.AddrPortFrom(from.Addr().Unmap(), from.Port())
	return flow.Attempt{Client: client.String(), Host: host, Port: to.Port()}
}
