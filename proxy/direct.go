package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/direct"
	"github.com/fetchgate/fetchgate/proxy/internal/hello"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// DirectSockets get what is sent to any outside address in a network namespace.
type DirectSockets = direct.Sockets

// A directServer serves the clients that ignore the proxy.
type directServer struct {
	standIns *direct.StandIns
	tls      *net.TCPListener
	tlsEnded chan struct{}  // is closed once no more clients are taken from tls
	others   *direct.Server // serves the other sockets
}

// ServeDirect serves the clients that ignore the proxy. Their lookups get stand-in addresses,
// their TLS to port 443 becomes a tunnel, and the rest is refused. It needs [Config.Role], and
// returns at once. Call it at most once, before Serve.
func (s *Server) ServeDirect(sockets DirectSockets) (err error) {
	s.direct = &directServer{standIns: direct.NewStandIns(), tls: sockets.TLS, tlsEnded: make(chan struct{})}
	s.flows.StandIn = s.direct.standIns.Name
	s.direct.others, err = direct.Start(sockets, s.flows, s.direct.standIns)
	return err
}

func (s *Server) acceptDirectTLS(listener *httpconn.Listener) {
	defer close(s.direct.tlsEnded)
	s.http.ServeRaw(listener, s.direct.tls, s.serveDirectTLS)
}

// shutDown first takes what a command has sent just before its end, so that it gets its records.
func (d *directServer) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), cutGrace)
	defer cancel()
	d.others.Shutdown(ctx)
	for ctx.Err() == nil && relay.HasQueue(d.tls) {
		time.Sleep(time.Millisecond)
	}
	d.tls.Close()
	select {
	case <-d.tlsEnded:
	case <-ctx.Done():
	}
}

var errNoServerName = &policy.Refusal{Reason: policy.NotProxied, Detail: "the ClientHello names no server"}

// serveDirectTLS starts a tunnel at its ClientHello, which takes the place of a CONNECT.
func (s *Server) serveDirectTLS(conn *httpconn.Conn) {
	from := addrPortOf(conn.RemoteAddr())
	to := addrPortOf(conn.LocalAddr())
	c := s.newClient(conn)
	received, h, err := c.receiveHello(nil)
	conn.StopWaiting()
	// The address alone does not tell, as /etc/hosts can lead an outside name to loopback.
	if direct.IsOwn(from, to) && !s.direct.others.IsOutside(h.ServerName) {
		// It is meant for a server of the command's own, which can have none on this port.
		_ = conn.Conn.(*net.TCPConn).SetLinger(0) // It is closed either way.
		conn.Close()
		return
	}
	if err == nil && h.ServerName == "" {
		err = errNoServerName
	} else if err != nil && s.draining.Load() && policy.RefusalIn(err).Reason == policy.ClientClosed {
		err = &policy.Refusal{Reason: policy.Shutdown}
	}
	if err != nil {
		s.flows.RefuseDirect(s.direct.standIns.Attempt(from, to), err)
		if errors.Is(err, errNoServerName) {
			conn.WriteLast(alertFor(err))
		}
		conn.Close()
		return
	}

	t := &tunnel{client: c, flow: s.flows.Begin(audit.Connect, &c.Client), isDirect: true}
	if err := t.flow.ReadServerName(h.ServerName); err != nil {
		t.refuse(err)
		return
	}
	t.serve(received)
}

func addrPortOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // An address that is not known gives the zero value.
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// alertFor returns all that a client can be told before its handshake. A refused name gets no
// certificate, so there is no way to send it a message.
func alertFor(err error) []byte {
	if policy.RefusalIn(err).Reason.Info().Decision == policy.Denied {
		return hello.Alert(hello.AccessDenied)
	}
	return hello.Alert(hello.InternalError)
}
