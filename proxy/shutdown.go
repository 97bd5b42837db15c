package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/hostport"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// cutGrace is how long connections that were cut get to write their records.
const cutGrace = 3 * time.Second

// Shutdown stops accepting, lets open tunnels and requests finish until ctx
// ends, and cuts the rest. It fails only if audit records were lost.
func (s *Server) Shutdown(ctx context.Context) error {
	// The relayed ports go first, since the log is closed along with the proxy.
	var portsErr error
	for _, ports := range []*hostport.Server{s.published, s.hostPorts} {
		if ports != nil {
			portsErr = errors.Join(portsErr, ports.Shutdown(ctx))
		}
	}
	if s.direct != nil {
		s.direct.shutDown()
	}
	return errors.Join(portsErr, s.shutDownProxy(ctx))
}

func (s *Server) shutDownProxy(ctx context.Context) error {
	s.draining.Store(true)
	if listener := s.listener.Load(); listener != nil {
		listener.Close()
	}
	s.http.Drain(s.ctx)
	defer s.cancel()
	defer relay.CloseIdlePipes()

	drained := s.drain(ctx, func(l *httpconn.Listener) { l.HangUpWaiting(0) })
	if !drained {
		s.flows.CutAll(policy.Shutdown)
		s.cancel()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cutGrace)
		defer cancel()
		drained = s.drain(grace, (*httpconn.Listener).HangUpAll)
	}
	if !drained {
		return errors.New("the audit log is blocked, and its last records were not written")
	}
	s.flows.ReportFloods()
	return s.log.Close()
}

// drain calls hangUp again and again, and reports whether every client and flow
// was gone before ctx ended.
func (s *Server) drain(ctx context.Context, hangUp func(*httpconn.Listener)) bool {
	listener := s.listener.Load()
	if listener == nil {
		return true
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		// Only a client starts a flow, so the clients must be counted first.
		if listener.Len() == 0 && s.flows.Len() == 0 {
			return true
		}
		hangUp(listener)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}

// PauseFetches waits for the open requests under links, which takes at most 30 seconds, and
// holds new ones back until resume is called. If ctx ends first, nothing is paused.
//
// Call it before a client can stop the process or shut the Server down, since an origin
// would otherwise see the moment. Shutdown needs no resume.
func (s *Server) PauseFetches(ctx context.Context) (resume func()) { return s.flows.PauseFetches(ctx) }

// Uploading returns the host:port of each tunnel or host port whose client has sent bytes
// that the other end has yet to take. If Shutdown cuts it, those bytes are lost.
func (s *Server) Uploading() []string {
	if s.hostPorts == nil {
		return s.flows.Uploading()
	}
	return slices.Concat(s.hostPorts.Uploading(), s.flows.Uploading())
}
