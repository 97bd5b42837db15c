package proxy

import (
	"context"
	"net"

	"github.com/fetchgate/fetchgate/proxy/internal/hostport"
)

// ServePublished relays each connection to one of listeners to the server that dial reaches at
// the same port, and records it. It needs [Config.Role], and returns at once. Call it at most
// once, before Shutdown.
func (s *Server) ServePublished(listeners []net.Listener, dial func(context.Context, uint16) (net.Conn, error)) {
	s.published = hostport.Start(hostport.Config{
		Log:         s.log,
		Role:        *s.cfg.Role,
		PolicyHash:  s.flows.Rules().Policy.Hash(),
		DialCommand: dial,
	}, listeners)
}
