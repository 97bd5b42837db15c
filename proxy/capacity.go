package proxy

import (
	"net/http"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	spareDescriptors      = 32 // for the log, reloads, probes and the runtime
	maxDefaultConnections = 65_536

	// Connections that have no request yet are bounded too, as each may hold a
	// 64 KiB head. The slow ones make way for new clients.
	maxWaiting = 4096
	slowAfter  = 500 * time.Millisecond
)

// fitDescriptors settles MaxConnections. A tunnel takes two descriptors, and a
// tenth are left for DNS and for clients that are to be refused.
func (s *Server) fitDescriptors() {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Go has raised it as far as it may
	s.sockets = max(int(min(limit.Cur, 1<<24))-spareDescriptors, 4)
	switch fits := s.sockets * 45 / 100; {
	case s.cfg.MaxConnections <= 0:
		s.cfg.MaxConnections = min(fits, maxDefaultConnections)
	case s.cfg.MaxConnections > fits:
		s.cfg.ErrorLog.Printf("warning: the limit of %d file descriptors fits %d connections, not %d", limit.Cur, fits, s.cfg.MaxConnections)
	}
}

var errFull = &failure{
	refusal: policy.Refusal{Reason: policy.LimitExceeded, Detail: "the proxy's open connections"},
	status:  http.StatusServiceUnavailable, kind: "connection_limit_reached", retryAfter: time.Second,
}

// seat counts the flow against MaxConnections until it ends.
func (f *flow) seat() error {
	s := f.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seated >= s.cfg.MaxConnections {
		return errFull
	}
	s.seated++
	f.seated = true
	return nil
}

// unseat needs server.mu.
func (f *flow) unseat() {
	if f.seated {
		f.server.seated--
		f.seated = false
	}
}

// makeRoom waits until another client can be accepted.
func (s *Server) makeRoom() {
	for !s.draining.Load() && s.dropSlowIfFull() {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Server) dropSlowIfFull() (full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns)+s.seated < s.sockets && len(s.conns)-s.seated < maxWaiting {
		return false
	}
	for c := range s.conns {
		if c.waited(slowAfter) {
			c.hangUp()
		}
	}
	return true
}
