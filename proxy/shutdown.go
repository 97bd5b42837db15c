package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// cutGrace is how long connections that were cut get to write their records.
const cutGrace = 3 * time.Second

// Shutdown stops accepting, lets open tunnels and requests finish until ctx
// ends, and cuts the rest. It fails only if audit records were lost.
func (s *Server) Shutdown(ctx context.Context) error {
	s.draining.Store(true)
	s.mu.Lock()
	if s.listener != nil {
		s.listener.Close()
	}
	s.mu.Unlock()
	s.front.SetKeepAlivesEnabled(false)
	go func() { _ = s.inner.Shutdown(s.ctx) }() // ends inspected tunnels between requests
	go func() { _ = s.innerHTTP2.Shutdown(s.ctx) }()
	defer s.cancel()
	defer closeIdlePipes()

	if !s.drain(ctx, func(c *clientConn) bool { return c.waited(0) }) {
		for _, f := range s.openFlows() {
			f.cut(audit.Shutdown)
		}
		s.cancel()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cutGrace)
		defer cancel()
		if !s.drain(grace, func(*clientConn) bool { return true }) {
			return errors.New("the audit log is blocked, and its last records were not written")
		}
	}
	return s.log.Close()
}

// drain hangs up on the connections that are done, until all are gone or ctx ends.
func (s *Server) drain(ctx context.Context, done func(*clientConn) bool) bool {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		s.mu.Lock()
		left := len(s.conns) + len(s.flows)
		for c := range s.conns {
			if done(c) {
				c.hangUp()
			}
		}
		s.mu.Unlock()
		if left == 0 {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}
