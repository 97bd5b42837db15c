package proxy

import (
	"net"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// sweep cuts idle flows. Comparing byte counts now and then spares the relay
// a clock and a timer for each read.
func (s *Server) sweep() {
	tick := time.NewTicker(min(max(s.cfg.IdleTimeout/4, time.Millisecond), 5*time.Second))
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-tick.C:
		}
		closeIdlePipes()
		now := time.Now()
		for _, f := range s.openFlows() {
			if !f.isOpen() {
				continue // set-up has its own timeouts
			}
			if f.quietSince.IsZero() {
				keepAlive(f.conn.Conn)
				keepAlive(f.origin)
			}
			if n := f.up.Load() + f.down.Load(); n != f.seenBytes || f.quietSince.IsZero() {
				f.seenBytes, f.quietSince = n, now
			} else if now.Sub(f.quietSince) >= s.cfg.IdleTimeout {
				f.cut(audit.Idle)
			}
		}
	}
}

// keepAlive finds dead peers, and keeps NAT entries alive. It takes four system
// calls, which the many tunnels that end before the next sweep are spared.
func keepAlive(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // fails only once closed
	}
}
